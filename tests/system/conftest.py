import pytest

from tests.system.installation import new_installation


@pytest.fixture(scope="session")
def installation():
    with new_installation() as installed:
        yield installed
