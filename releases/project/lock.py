"""pack.lock, and the pinned content that is installed beside it."""

import codecs
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from msgspec import UNSET, Meta, Struct

from imprint_client.errors import ErrorCode, ImprintError, Invalid
from imprint_client.references import parse_number, parse_selector
from imprint_core import jsontext
from imprint_core.models import Fault, Model, ModelError, parse
from releases.documents import FORMAT, Document, JsonObject, digest, sha256
from releases.project.folder import Folder
from releases.project.manifest import MANIFEST, Manifest

LOCK = "pack.lock"
_NAME = r"[a-z0-9][a-z0-9._-]{0,99}"
_NUMBER = "(0|[1-9][0-9]{0,8})"
_PIN_PROBLEMS = {"id": "id is not its name and version", "dependencies": "dependencies is not a list of ids"}


class Pin(Model):
    id: str
    name: str
    version: str
    archive_sha256: str


class GraphPin(Pin):
    dependencies: list[str]


class LockedPin(GraphPin, forbid_unknown_fields=False):
    name: Annotated[str, Meta(pattern=rf"^{_NAME}/{_NAME}\Z")]
    version: Annotated[str, Meta(pattern=rf"^{_NUMBER}\.{_NUMBER}\.{_NUMBER}\Z")]
    archive_sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]
    # The selector in pack.ael, where the version's number cannot show which pin it asked for.
    requested: Any = UNSET

    @classmethod
    def check(cls, fields: JsonObject) -> Iterator[Fault]:
        if fields.get("id") != f"{fields.get('name')}@{fields.get('version')}":
            yield Fault(("id",), "is not its name and version")


class LockFile(Document, forbid_unknown_fields=False):
    format: Any = FORMAT
    scope: str
    manifest_sha256: str
    packages: list[LockedPin]


class Lock(Struct):
    pins: list[GraphPin]
    # The pin that each dependency of pack.ael stands for.
    direct: dict[str, str]
    # The content of the pins that are installed, by id.
    installed: dict[str, JsonObject]

    @property
    def identity(self) -> str | None:
        return digest(self.pins) if self.pins else None


def bare_pins(pins: Iterable[Pin]) -> list[Pin]:
    return [Pin(**_identity(pin)) for pin in pins]


def graph(pins: Iterable[GraphPin]) -> list[GraphPin]:
    """The pins in the one form and order that a lock's digest covers."""
    return [
        GraphPin(**_identity(pin), dependencies=sorted(set(pin.dependencies)))
        for pin in sorted(pins, key=lambda pin: pin.id)
    ]


def _identity(pin: Pin) -> dict[str, str]:
    return {name: getattr(pin, name) for name in Pin.__struct_fields__}


def content_path(pin: Pin) -> str:
    return f".package/{pin.name}/{pin.version}/content.json"


def included_pins(content: JsonObject) -> dict[str, str]:
    """The archive digest of each version that this content includes, by id."""
    return {each["ref"]: each["contentHash"].removeprefix("sha256:") for each in content.get("includes", [])}


def load_lock(folder: Folder, manifest: Manifest) -> Lock:
    """The project's lock, checked against pack.ael and what is installed. Empty without dependencies."""
    pins = current_pins(folder, manifest)
    installed = {}
    for pin in pins:
        if (content := installed_content(folder, pin)) is not None:
            installed[pin.id] = content
            for needed in included_pins(content).keys() - set(pin.dependencies):
                raise graph_refusal(needed, f"{pin.id} includes {needed}, which is not pinned for it")
    return Lock(graph(pins), direct_pins(manifest, pins), installed)


def current_pins(folder: Folder, manifest: Manifest) -> list[LockedPin]:
    if not manifest.dependencies:
        return []
    lock = read_lock(folder)
    if lock.manifest_sha256 != manifest.sha256:
        message = f"{MANIFEST} has changed since {LOCK} was resolved. Run pack-install."
        raise _refusal(ErrorCode.PROMPT_LOCK_STALE, message)
    ids = {pin.id for pin in lock.packages}
    for pin in lock.packages:
        for needed in (name for name in pin.dependencies if name not in ids):
            raise graph_refusal(needed, f"{pin.id} depends on {needed}, which is not pinned")
    return lock.packages


def read_lock(folder: Folder) -> LockFile:
    if not folder.path(LOCK).exists():
        message = f"{MANIFEST} declares dependencies and there is no {LOCK}. Run pack-install."
        raise _refusal(ErrorCode.PROMPT_LOCK_MISSING, message)
    try:
        document = folder.read_json(LOCK)
    except ImprintError as error:
        raise _unreadable(error.message) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _unreadable(f"{LOCK}: not a lock of format {FORMAT}.")
    try:
        lock = parse(LockFile, document)
    except ModelError as error:
        raise _unreadable(f"{LOCK}: {describe_faults(error)}.") from None
    if len({pin.id for pin in lock.packages}) < len(lock.packages):
        raise _unreadable(f"{LOCK}: a package is pinned twice.")
    if (folder.root / lock.scope).resolve() != folder.root:
        message = f"{LOCK} is for the folder {lock.scope}, not this project. Run pack-install --update."
        raise _refusal(ErrorCode.PROMPT_LOCK_SCOPE, message, scope=lock.scope)
    return lock


def direct_pins(manifest: Manifest, pins: list[LockedPin]) -> dict[str, str]:
    direct = {}
    for name, selector in manifest.dependencies.items():
        if not (pin := pin_for(pins, name, selector)):
            raise graph_refusal(name, f"The project depends on {name}@{selector}, which is not pinned")
        direct[name] = pin.id
    return direct


def pin_for(pins: list[LockedPin], name: str, selector: str) -> LockedPin | None:
    fitting = [pin for pin in pins if pin.name == name and _fits(pin, selector)]
    return max(fitting, key=lambda pin: (pin.requested is not UNSET, parse_number(pin.version)), default=None)


def _fits(pin: LockedPin, selector: str) -> bool:
    parsed = parse_selector(selector)
    if parsed.kind == "fingerprint":
        return parsed.text == f"sha256:{pin.archive_sha256}"
    if parsed.kind == "label":
        return pin.requested in (UNSET, selector)
    return parsed.matches(parse_number(pin.version))


def graph_refusal(pin: str, problem: str) -> Invalid:
    return _refusal(ErrorCode.PROMPT_LOCK_GRAPH, f"{problem}. Run pack-install.", pin=pin)


def installed_content(folder: Folder, pin: Pin) -> JsonObject | None:
    path = folder.path(content_path(pin))
    if not path.parent.exists():
        return None
    if not path.is_file():
        raise graph_refusal(pin.id, f"{pin.id} is only partly installed")
    data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if sha256(data) != pin.archive_sha256:
        raise graph_refusal(pin.id, f"The installed {pin.id} has other content than its pin")
    try:
        content = jsontext.loads(data)
        included_pins(content)
    except (ImprintError, AttributeError, KeyError, TypeError):
        raise graph_refusal(pin.id, f"The installed {pin.id} is not a registry's content") from None
    return content


def describe_faults(error: ModelError) -> str:
    """The first thing that is wrong with a lock, or with a pin by itself."""
    # An id is judged by the name and the version, so a fault in those comes first.
    match min((fault.steps for fault in error.faults), key=lambda steps: steps[-1] == "id"):
        case "packages", index:
            return f"packages[{index}]: not a pin"
        case "packages", index, key, *_:
            place = f"packages[{index}]: "
        case key, *_:
            place = ""
    return place + _PIN_PROBLEMS.get(str(key), f"{key} is missing or malformed")


def _unreadable(problem: str) -> Invalid:
    return _refusal(ErrorCode.PROMPT_LOCK_UNREADABLE, f"{problem} Restore it, or run pack-install --update.")


def _refusal(code: ErrorCode, message: str, **detail: str) -> Invalid:
    return Invalid(code, message, {"file": LOCK, **detail})
