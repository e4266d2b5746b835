"""JSON and YAML files, whose formats are told apart by their keys."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from imprint_client.errors import ImprintError, Invalid
from imprint_core import jsontext
from registry.transfer.items import Found, unreadable
from registry.transfer.readers import bounded_yaml
from registry.transfer.readers.base import Folder, NotAPrompt

# Modules of this package, each with `recognizes(document)` and `read_document(folder, path, document)`.
FORMATS = ["langfuse_export", "langchain", "github_models"]
# A file with such a name is meant as a prompt, so a fault in it is not passed over.
_PROMPT_ENDINGS = (".prompt.yml", ".prompt.yaml", "_prompt.yml", "_prompt.yaml")


def read(folder: Folder, path: str) -> Iterable[Found]:
    try:
        document = load(folder, path)
    except ImprintError as error:
        if path.lower().endswith(_PROMPT_ENDINGS):
            raise
        raise NotAPrompt(str(error)) from None
    for module in (import_module(f"{__package__}.{name}") for name in FORMATS):
        if module.recognizes(document):
            return module.read_document(folder, path, document)
    if path.lower().endswith(_PROMPT_ENDINGS[:2]):
        # The name settles it, whatever other keys the file has.
        return import_module(f"{__package__}.github_models").read_document(folder, path, document)
    raise NotAPrompt("Not a prompt of GitHub Models or LangChain, nor an export of Langfuse.")


def load(folder: Folder, path: str) -> Any:
    text = folder.read_text(path)
    if not path.lower().endswith(".json"):
        return bounded_yaml.load(text, what="file")
    try:
        return jsontext.loads(text)
    except Invalid as error:
        raise unreadable(str(error)) from None
