"""A registry's prompt or decision schema as one side of a comparison, and its result on a case."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal

from msgspec.structs import replace

from imprint_client import templates
from imprint_client.errors import ImprintError
from imprint_client.templates import ContentJson
from imprint_core.content.inputs import check_inputs
from imprint_core.content.models import DecisionSchema, load
from imprint_core.evaluation.calls import Answer
from imprint_core.evaluation.cases import Case, Run
from imprint_core.evaluation.checks import OutputType, unmet
from imprint_core.evaluation.exchange import (
    EXTRA_PARAMETERS,
    STANDARD_PARAMETERS,
    Failure,
    Request,
    parse_or_keep,
    shown,
)
from imprint_core.evaluation.judges import Grade
from imprint_core.evaluation.reuse import ReusingSource
from imprint_core.evaluation.runner import Trial, run_case
from imprint_core.models import Model

# Only the first two count. `unchecked` has a reply and nothing to hold it to, `unanswered` is a failure
# of the provider or the judge, and `skipped` is a case that does not fit the side.
Status = Literal["passed", "failed", "unchecked", "unanswered", "skipped"]
InThread = Callable[..., Awaitable[Any]]
LONG_REPLY = 4000


class Cell(Model):
    """One side's result on one case."""

    status: Status
    reply: str | None = None
    reasons: list[str] = []
    grades: list[Grade] = []
    # These are of the reply alone, without its judges.
    tokens: int | None = None
    cost: float | None = None
    milliseconds: int | None = None
    model: str | None = None
    confidence: float | None = None
    cut_short: bool = False
    # Settings of the prompt that the provider refused.
    left_out: tuple[str, ...] = ()
    reused: bool = False


class Side:
    def __init__(
        self, content: ContentJson, in_thread: InThread, names: dict[str, str] | None = None
    ) -> None:
        """`names` leads from this side's name for an option to the one that the cases use."""
        self.content, self._in_thread, self._names = content, in_thread, names or {}
        parsed = load(content)
        self.schema = parsed if isinstance(parsed, DecisionSchema) else None
        self._template = None if self.schema else templates.Template(content)
        self._output = OutputType(content.get("outputSchema"), "the prompt")
        self._outcomes = (
            {self._names.get(name, name) for name in self.schema.outcomes} if self.schema else None
        )

    async def request(self, inputs: dict[str, Any]) -> Request:
        """What a prompt asks of a model, for inputs that were checked. Raises ImprintError."""
        assert self._template
        content, render = self.content, self._template.render
        # Jinja may use up its whole budget, and the event loop has other work.
        rendered = await self._in_thread(render, inputs) if templates.is_jinja(content) else render(inputs)
        messages = [{"role": "user", "content": rendered}] if isinstance(rendered, str) else rendered
        standard, extra = (
            {name: value for name, value in content.get("config", {}).items() if name in names}
            for names in (STANDARD_PARAMETERS, EXTRA_PARAMETERS)
        )
        schema, tools = content.get("outputSchema"), content.get("tools", [])
        return Request("", None, None, standard, schema, messages, tools, optional=extra)

    async def misfit(self, answer: Answer) -> str | None:
        """Why a reply does not fit the output schema. A call to a tool is not held to it."""
        try:
            if not answer.calls:
                await self._in_thread(self._read, answer.text)
        except Failure as failure:
            return failure.message
        return None

    async def run(self, case: Case, expected: str, source: ReusingSource) -> Cell:
        """`expected` is a decision or a whole reply, or blank. Raises what the source does."""
        try:
            inputs = check_inputs(self.content, case.input)
        except ImprintError as error:
            return Cell(status="skipped", reasons=[error.message])
        if expected and self._outcomes is not None and expected not in self._outcomes:
            return Cell(status="skipped", reasons=[f"It expects {shown(expected)}, which is no option here."])
        if expected:
            case = replace(case, expect=replace(case.expect, output=self._expected_output(expected)))
        run, answer = Run(case, source), None

        async def perform() -> Any:
            nonlocal answer
            answer = await self._ask(inputs, source)
            run.calls += answer.calls
            # A prompt has no tools to run, so a call is its whole answer.
            return answer.whole_text if self.schema or answer.calls else await work(self._read, answer.text)

        async def work(function: Callable[[Any], Any], argument: Any) -> Any:
            """A user's schema or patterns, or a long reply, must not hold up the event loop."""
            is_long = answer is not None and len(answer.whole_text) > LONG_REPLY
            if is_long or case.expect.matches or "outputSchema" in self.content:
                return await self._in_thread(function, argument)
            return function(argument)

        trial = await run_case(run, perform, lambda: work(unmet, run))
        return self._cell(trial, answer, source)

    def _read(self, text: str | None) -> Any:
        output = self._output
        if text is None:
            return output.read(text)
        if not output.is_affordable(value := output.parse(text)):
            raise Failure(
                "invalid_output", "The answer has too many values to check against so large a schema."
            )
        return output.check(value)

    async def _ask(self, inputs: dict[str, Any], source: ReusingSource) -> Answer:
        if self.schema:
            answer = await source.decide(self.schema, inputs)
            return replace(answer, text=self._names.get(answer.whole_text, answer.text))
        try:
            request = await self.request(inputs)
        except ImprintError as error:
            if error.status >= 429:
                # The server is busy, which says nothing of the prompt.
                raise
            raise Failure("invalid_input", error.message) from None
        return await source.chat(request)

    def _expected_output(self, expected: str) -> Any:
        if self.schema:
            return expected
        with suppress(Failure):
            return self._output.parse(expected)
        return parse_or_keep(expected)

    def _cell(self, trial: Trial, answer: Answer | None, source: ReusingSource) -> Cell:
        run = trial.run
        if trial.abort:
            cell = Cell(status="unanswered", reasons=[str(trial.abort)])
        elif run.failure:
            cell = Cell(status="failed", reasons=[run.failure.message])
        elif run.case.expect.blank and "outputSchema" not in self.content:
            cell = Cell(status="unchecked")
        else:
            # The reply stands beside its reasons, so they need not quote it.
            reasons = [fault.replace(f": {shown(run.output)}", ".") for fault in trial.faults]
            cell = Cell(status="failed" if trial.unmet else "passed", reasons=reasons, grades=trial.grades)
        if answer is None:
            return cell
        return replace(
            cell,
            reply=answer.whole_text,
            tokens=answer.usage.total_tokens,
            cost=source.provider.cost(answer.usage),
            milliseconds=round(answer.seconds * 1000),
            model=answer.model,
            confidence=answer.confidence,
            cut_short=answer.cut_short,
            left_out=answer.left_out,
            reused=source.reused,
        )
