"""Whether another tool's client can be given a prompt."""

from collections.abc import Callable

from imprint_client.errors import Invalid
from imprint_client.templates import ContentJson

from . import langfuse, litellm

_FORMS: dict[str, Callable[[ContentJson], object]] = {
    "langfuse": langfuse.readable,
    "litellm": litellm.to_messages,
}


def refusal(protocol: str, content: ContentJson) -> str | None:
    """Why a fetch of this valid prompt through that protocol is refused. None if it is served."""
    try:
        _FORMS[protocol](content)
    except Invalid as error:
        return error.message
    return None
