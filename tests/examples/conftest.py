import pytest

from tests.decisions.conftest import *  # noqa: F403
from tests.decisions.schemas import route


@pytest.fixture
def version(world):
    return world.publish("route", route())
