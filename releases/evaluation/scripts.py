"""Answers that a file holds for the model: those of a script, and of a recording."""

from msgspec import UNSET, Struct
from msgspec.structs import replace

from imprint_core.evaluation.exchange import Abort, Failure, Reply, Request, Response, ScriptedResponse, dump
from releases.documents import given


class Incompatible(Abort):
    """The recording is missing, or was made for something else."""


def read_reply(written: Response, request: Request, model: str | None = None) -> Reply:
    text, output = given(written.text), written.output
    if output is not UNSET:
        text = output if isinstance(output, str) and request.output_schema is None else dump(output)
    calls = [replace(call, id=UNSET) for call in written.tool_calls or ()]
    return Reply(text, calls, given(written.tokens), model)


class Script(Struct):
    responses: list[ScriptedResponse]
    used: int = 0
    waited: float = 0.0

    async def answer(self, request: Request) -> Reply:
        if self.used == len(self.responses):
            raise Abort(f"{request.node} asked for response {self.used + 1}, but the script has {self.used}.")
        response = self.responses[self.used]
        self.used += 1
        if response.error is not UNSET:
            raise Failure("model_failed", response.error)
        return read_reply(response, request)

    def finish(self) -> None:
        if left := len(self.responses) - self.used:
            raise Abort(f"The run ended with {left} of {len(self.responses)} scripted responses left over.")
