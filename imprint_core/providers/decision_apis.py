"""The two protocols that answer typed questions with probabilities."""

from dataclasses import replace
from typing import Any

from .answers import BadAnswer, DecisionResult, ModelRefused, Question, Usage, model_identity, probability
from .config import Provider
from .transport import post


async def openai_decisions(provider: Provider, question: Question) -> DecisionResult:
    kind = "predicate" if question.kind == "yes_no" else question.kind
    asked: dict[str, Any] = {"type": kind, "name": "decision", "instructions": question.instructions}
    group, field = ("levels", "label") if kind == "score" else ("choices", "value")
    if kind != "predicate":
        outcomes = question.outcomes.items()
        asked[group] = [{field: name} | ({"description": about} if about else {}) for name, about in outcomes]
    body = await post(provider, "/decisions", {"input": question.subject, "questions": [asked]})
    (answer,) = body["answers"]
    if answer["type"] == "refusal":
        raise ModelRefused
    _check_kind(answer, kind)
    if kind == "predicate":
        return _yes_or_no(question, body, answer["probability"])
    shares = [(item[field], item["probability"]) for item in answer.get("probabilities") or ()]
    return _one_of(question, body, answer, shares)


async def system_one(provider: Provider, question: Question) -> DecisionResult:
    """TypeSafe's protocol, which some gateways and Ollama serve too."""
    kind = "noul" if question.kind == "yes_no" else question.kind
    asked: dict[str, Any] = {"type": kind, "instructions": question.instructions}
    described = question.outcomes.items()
    if kind == "score":
        asked["criteria"] = [f"{label}: {about}" if about else label for label, about in described]
    elif kind == "choice":
        asked["criteria"] = {value: about or None for value, about in described}
    body = await post(provider, "/systemone", {"state": question.inputs, "questions": {"decision": asked}})
    answer = body["answers"]["decision"]
    _check_kind(answer, kind)
    if kind == "noul":
        return _yes_or_no(question, body, answer["noul"])
    shares = answer.get("probabilities") or {}
    if kind == "score":
        labels = {str(level): label for level, label in enumerate(question.outcomes)}
        shares = {labels.get(level): share for level, share in shares.items()}
    return _one_of(question, body, answer, shares.items())


def _check_kind(answer: Any, kind: str) -> None:
    if answer["type"] != kind:
        raise BadAnswer("answered another kind of question")


def _yes_or_no(question: Question, body: Any, chance_of_yes: Any) -> DecisionResult:
    yes = probability(chance_of_yes)
    return _with_usage(
        question.answer(model_identity(body), probabilities=[("true", yes), ("false", 1 - yes)]), body
    )


def _one_of(question: Question, body: Any, answer: Any, shares: Any) -> DecisionResult:
    choice = answer["choice"] if question.kind == "choice" else None
    return _with_usage(
        question.answer(model_identity(body), choice, shares or None, answer.get("confidence")), body
    )


def _with_usage(result: DecisionResult, body: Any) -> DecisionResult:
    return replace(result, usage=Usage.read(body.get("usage"), "input_tokens", "output_tokens"))
