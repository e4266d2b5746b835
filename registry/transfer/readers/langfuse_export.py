"""The JSON that Langfuse's Prompts page exports, or that its API gives for one version."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from registry.transfer.items import Found, refused, unreadable
from registry.transfer.readers.base import Folder

_TYPES = ("text", "chat")


def recognizes(document: Any) -> bool:
    first = next(iter(_listed(document)), None)
    if not isinstance(first, dict) or "name" not in first:
        return False
    return _is_summary(first) or (first.get("type") in _TYPES and {"version", "prompt"} <= first.keys())


def read_document(folder: Folder, path: str, document: Any) -> Iterator[Found]:
    from registry.transfer.readers import langfuse

    histories: dict[str, dict[int, Any]] = defaultdict(dict)
    for place, each in enumerate(_listed(document), 1):
        if _is_version(each):
            if histories[each["name"]].setdefault(each["version"], each) != each:
                yield refused(f"{path}, item {place}", "An earlier item has the same name and version.")
        elif place == 1 and _is_summary(each):
            advice = "Export them on its Prompts page, or import from its address."
            raise unreadable(f"This is Langfuse's list of prompts, which has no texts. {advice}")
        else:
            yield refused(
                f"{path}, item {place}",
                "It needs a name, a whole number as its version, a type and a prompt.",
            )
    for name, versions in histories.items():
        last = max(versions)
        found = [
            langfuse.to_item(f"{path}, {name}, version {number}", versions[number], number == last)
            for number in sorted(versions)
        ]
        # An export of only the latest versions does not say that a label on an earlier one is gone.
        labels = versions[last].get("labels")
        langfuse.mark_versions(
            found, len(versions) == last and isinstance(labels, list) and "latest" in labels
        )
        yield from found


def _listed(document: Any) -> list[Any]:
    listed = document.get("data") if isinstance(document, dict) else document
    return listed if isinstance(listed, list) else [document]


def _is_summary(each: dict[str, Any]) -> bool:
    return {"versions", "lastConfig"} <= each.keys()


def _is_version(each: Any) -> bool:
    if not isinstance(each, dict) or each.get("type") not in _TYPES or "prompt" not in each:
        return False
    return isinstance(each.get("name"), str) and type(each.get("version")) is int
