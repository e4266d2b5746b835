import pytest

from tests.browser import *  # noqa: F403
from tests.transfer.support import MockLangfuse


@pytest.fixture
def langfuse():
    with MockLangfuse() as mock:
        yield mock
