"""One session with the ResourceManager, as an ApplicationMaster or a NodeManager holds it."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from howdah.common.yarn import Resync


async def until_resync(*loops: Coroutine[Any, Any, None]) -> None:
    """Runs them together, and returns when it is time to register again."""
    try:
        async with asyncio.TaskGroup() as session:
            for loop in loops:
                session.create_task(loop)
    except ExceptionGroup as failures:
        if others := failures.split(Resync)[1]:
            raise others.exceptions[0] from None
