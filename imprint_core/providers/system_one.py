"""TypeSafe's System One protocol, which some gateways and Ollama serve too."""

from typing import Any

from .answers import DecisionResult, Question, model_identity
from .config import Provider
from .errors import BadAnswer
from .transport import post


async def decide(provider: Provider, question: Question) -> DecisionResult:
    asked = _question(question)
    request = {"model": provider.model, "state": question.inputs, "questions": {"decision": asked}}
    body = await post(provider, "/systemone", request)
    answer = body["answers"]["decision"]
    if answer["type"] != asked["type"]:
        raise BadAnswer("answered another kind of question")
    model = model_identity(body)
    if question.kind == "yes_no":
        return question.yes_or_no(model, answer["noul"])
    shares = answer.get("probabilities") or {}
    if question.kind == "score":
        labels = {str(level): label for level, label in enumerate(question.outcomes)}
        shares = {labels.get(level): share for level, share in shares.items()}
    return question.answer(
        model,
        choice=answer["choice"] if question.kind == "choice" else None,
        probabilities=shares.items() or None,
        confidence=answer.get("confidence"),
    )


def _question(question: Question) -> dict[str, Any]:
    if question.kind == "yes_no":
        return {"type": "noul", "instructions": question.instructions}
    described = question.outcomes.items()
    criteria = (
        [f"{label}: {about}" if about else label for label, about in described]
        if question.kind == "score"
        else {value: about or None for value, about in described}
    )
    return {"type": question.kind, "instructions": question.instructions, "criteria": criteria}
