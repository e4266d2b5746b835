import pytest

from imprint_core.evaluation import runner
from imprint_core.evaluation.cases import Checks
from imprint_core.models import parse
from registry.evaluations.models import EntryChecks
from tests.decisions.conftest import *  # noqa: F403
from tests.decisions.schemas import route
from tests.examples.support import ENTRY, add


@pytest.fixture
def version(world):
    return world.publish("route", route())


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(runner, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(runner, "LONGEST_PAUSE", 0.01)


@pytest.fixture
def replies(api, world, model):
    """A prompt in production, which the model echoes in capitals, and twenty examples."""
    version = world.publish("route", "Please: {{message}}")
    api.put(f"{ENTRY}/labels/production", json={"version": version.number})
    add(api, {f"parcel {number}": None for number in range(20)})

    def check(**checks):
        EntryChecks(entry=version.entry, checks=parse(Checks, checks)).save()

    check(contains="PLEASE")
    return check
