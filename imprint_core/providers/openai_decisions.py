"""OpenAI's decisions endpoint, which answers typed questions with probabilities."""

from typing import Any

from .answers import DecisionResult, Question, model_identity
from .config import Provider
from .errors import BadAnswer, ModelRefused
from .transport import post


async def decide(provider: Provider, question: Question) -> DecisionResult:
    asked = _question(question)
    request = {"model": provider.model, "input": question.subject, "questions": [asked]}
    body = await post(provider, "/decisions", request)
    (answer,) = body["answers"]
    if answer["type"] == "refusal":
        raise ModelRefused
    if answer["type"] != asked["type"]:
        raise BadAnswer("answered another kind of question")
    model = model_identity(body)
    if question.kind == "yes_no":
        return question.yes_or_no(model, answer["probability"])
    field = "label" if question.kind == "score" else "value"
    return question.answer(
        model,
        choice=answer["choice"] if question.kind == "choice" else None,
        probabilities=[(item[field], item["probability"]) for item in answer.get("probabilities") or ()]
        or None,
        confidence=answer.get("confidence"),
    )


def _question(question: Question) -> dict[str, Any]:
    common = {"name": "decision", "instructions": question.instructions}
    if question.kind == "yes_no":
        return {"type": "predicate", **common}
    group, field = ("levels", "label") if question.kind == "score" else ("choices", "value")
    items = [
        {field: name} | ({"description": about} if about else {}) for name, about in question.outcomes.items()
    ]
    return {"type": question.kind, **common, group: items}
