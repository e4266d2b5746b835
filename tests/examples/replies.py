"""A support prompt whose draft drops an instruction, with a model that obeys it and a judge that notices."""

import json

from imprint_core.evaluation.cases import Checks
from imprint_core.models import parse
from registry.catalog import drafts, labels
from registry.evaluations.checks import change_checks
from registry.evaluations.examples import NewExample, examples_of
from tests.decisions.fake_provider import chat_reply
from tests.support.world import prompt

PAGE = "/r/support/reply"
KIND = "Apologise if something went wrong. Answer: {{message}}"
CURT = "Be brief. Answer: {{message}}"
TONE = {"name": "tone", "rubric": "The reply is kind."}
# The draft gets the first eight wrong.
MESSAGES = [f"My parcel {n} is late" for n in range(8)] + [f"Where is order {n}?" for n in range(12)]


def support_model(request):
    first, last = (request["messages"][place]["content"] for place in (0, -1))
    if "Rubric:" in first:
        answer = json.loads(last)["answer"]
        cold = "late" in answer and "sorry" not in answer
        reason = "It states the delay without an apology." if cold else "It is polite and clear."
        return chat_reply(json.dumps({"reasoning": reason, "score": 3 if cold else 9}))
    message = last.partition("Answer: ")[2]
    if "late" not in message:
        return chat_reply(f"You asked: {message} You can follow it on the tracking page.")
    if "Apologise" in first:
        return chat_reply("We are sorry that your parcel is late. You can follow it on the tracking page.")
    return chat_reply("Your parcel is late. You can follow it online.")


def in_production(world, model):
    model.says(support_model)
    world.publish("reply", KIND)
    labels.move_label(world.access, "reply", "production", "1.0.0")


def add_messages(world, messages=MESSAGES):
    examples_of(world.access, "reply").add([NewExample({"message": each}, None) for each in messages])


def check(world, **checks):
    change_checks(world.access, "reply", lambda _: parse(Checks, checks))


def curt_draft(world, model):
    """Ready to run."""
    in_production(world, model)
    add_messages(world)
    check(world, contains="tracking page", rubrics=[TONE])
    return drafts.open_draft(world.access, "reply", content=prompt(CURT))
