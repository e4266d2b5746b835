import asyncio
import re

import pytest

from imprint_core import providers
from imprint_core.content.models import load
from tests.decisions.schemas import route
from tests.providers.stand_ins import EVERY
from tests.support.server import ROOT

QUESTION = [{"role": "user", "content": "Where is order A17?"}]


def against(*kinds):
    return pytest.mark.parametrize("stand_in", kinds or EVERY, indirect=True, ids=lambda kind: kind.__name__)


def recipe(stand_in):
    """The manual's own table for this provider, named `main`, with the stand-in as its host."""
    manual = (ROOT / "docs/providers.md").read_text("utf-8")
    (settings,) = re.findall(rf"```toml\n\[providers\.{stand_in.recipe}\]\n(.*?)```", manual, re.DOTALL)
    settings, hosts = re.subn(r'https://[^/"]+', stand_in.origin, settings)
    assert hosts == 1
    return f"[providers.main]\n{settings}"


def chat(provider, messages=QUESTION, **more):
    return asyncio.run(providers.chat(provider, messages, **more))


def decide(provider, schema=None):
    return asyncio.run(
        providers.decide(provider, load(schema or route()), {"message": "I was charged twice"})
    )


def failure(call, *arguments, **more):
    with pytest.raises(providers.ProviderFailure) as caught:
        call(*arguments, **more)
    return caught.value
