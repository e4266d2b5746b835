"""Log lines that hold no key and no prompt input."""

import logging
import traceback
from typing import Any

from django.template import TemplateDoesNotExist, TemplateSyntaxError

_NAMES_ONLY_CODE = (
    AttributeError,
    ImportError,
    NameError,
    TypeError,
    TemplateDoesNotExist,
    TemplateSyntaxError,
)


class WithoutValues(logging.Formatter):
    """Shows where an exception was raised and its type. Its message may quote what a caller sent."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s %(message)s")

    def formatException(self, exc_info: Any) -> str:
        kind, error, frames = exc_info
        message = f": {error}" if isinstance(error, _NAMES_ONLY_CODE) else ""
        return "".join(traceback.format_tb(frames)) + getattr(kind, "__qualname__", "") + message
