"""gRPC with Howdah's rules: a token and a deadline on every call, and exceptions that travel.

A request type belongs to one method, declared in the same `.proto` file, so the request alone
says what is being called and no stubs are needed.
"""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from google.protobuf.descriptor import MethodDescriptor

# gRPC reads these as it loads. Its fork handlers stall a process that only forks to exec,
# and its own log lines would land in our commands' output.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

MESSAGE_BYTES_MAX = 16 * 1024 * 1024
LANE_METHOD = "/howdah.rpc.Lane/carry"
TOKEN_KEY = "howdah-token"
CALL_ID_KEY = "howdah-call-bin"
ERROR_KEY = "howdah-error-bin"


def method_path(method: MethodDescriptor) -> str:
    """What gRPC, and a lane, call it."""
    return f"/{method.containing_service.full_name}/{method.name}"
