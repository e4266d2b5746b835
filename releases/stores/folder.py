"""A store in a folder. It needs no lock: a generation is a file, and creating it is the swap."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import ValidationError, convert

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import clean_name
from releases import documents
from releases.documents import FORMAT, Document, JsonObject, create_once
from releases.evaluation.report import Report, verify_report
from releases.packages import PackageFile, read_package
from releases.plans import Plan
from releases.rollouts import Event, Head, State
from releases.stores.local import Assignment, LocalStore, timestamp

D = TypeVar("D", bound=Document)


class Completion(Document, forbid_unknown_fields=False):
    model: str


class FolderStore(LocalStore):
    def __init__(self, root: Path, tenant: str) -> None:
        if root.exists() and not root.is_dir():
            message = "a store is a folder, and this is a file"
            raise documents.unreadable(root, message, ErrorCode.STORE_UNREADABLE)
        self.root, self.tenant = root, clean_name(tenant, "tenant")

    def head(self, agent: str) -> Head:
        # Generations have no gaps, so doubling and halving finds the last without listing them.
        last, beyond = 0, 1
        while self._event_path(agent, beyond).exists():
            last, beyond = beyond, beyond * 2
        while beyond - last > 1:
            middle = (last + beyond) // 2
            last, beyond = (middle, beyond) if self._event_path(agent, middle).exists() else (last, middle)
        return self._event(agent, last).head if last else Head()

    def state(self, agent: str) -> State:
        numbers = [int(name) for name in self._names(agent, "history") if name.isdecimal()]
        return State([self._event(agent, number) for number in range(1, max(numbers, default=0) + 1)])

    def append(self, agent: str, event: Event) -> bool:
        return _create(self._event_path(agent, event.generation), event.as_json())

    def package(self, agent: str, digest: str) -> PackageFile | None:
        path = self._path(agent, "packages", digest)
        if not path.exists():
            return None
        package = read_package(path)
        documents.check_digest(digest, package.package, str(path))
        return package

    def put_package(self, agent: str, package: PackageFile) -> None:
        documents.write_json(self._path(agent, "packages", package.package_digest), package, durable=True)

    def find_packages(self, agent: str, prefix: str | None, source_revision: str) -> list[str]:
        digests = self._names(agent, "packages")
        if prefix in digests:
            return [prefix]
        return [
            digest
            for digest in digests
            if (prefix and digest.startswith(prefix))
            or self.published(agent, digest).package.source_revision == source_revision
        ]

    def report(self, agent: str, digest: str) -> Report | None:
        path = self._path(agent, "reports", digest)
        return verify_report(documents.read_json(path), str(path)) if path.exists() else None

    def put_evidence(self, agent: str, plan: Plan, report: Report) -> None:
        create_once(self._path(agent, "plans", plan.plan_digest), plan)
        create_once(self._path(agent, "reports", report.report_digest), report)

    def run(self, agent: str, run: str) -> Assignment | None:
        path = self._run_path(agent, run)
        return _read(Assignment, path) if path.exists() else None

    def put_run(self, agent: str, run: str, record: Assignment) -> Assignment:
        path = self._run_path(agent, run)
        created = _create(path, {"run": run, **record.as_json(), "admitted_at": timestamp()})
        return record if created else _read(Assignment, path)

    def put_model(self, agent: str, run: str, model: str) -> str:
        path = self._run_path(agent, run).with_suffix(".finished.json")
        created = _create(path, {"run": run, "model": model, "finished_at": timestamp()})
        return model if created else _read(Completion, path).model

    def _event(self, agent: str, generation: int) -> Event:
        path = self._event_path(agent, generation)
        event = _read(Event, path)
        if event.generation != generation:
            raise _damaged(path, "it holds another generation")
        return event

    def _event_path(self, agent: str, generation: int) -> Path:
        return self._path(agent, "history", f"{generation:08}")

    def _run_path(self, agent: str, run: str) -> Path:
        name = documents.sha256(run.encode())
        return self._path(agent, f"runs/{name[:2]}", name)

    def _path(self, agent: str, kind: str, name: str) -> Path:
        return self.root / self.tenant / clean_name(agent, "agent name") / kind / f"{name}.json"

    def _names(self, agent: str, kind: str) -> list[str]:
        folder = self._path(agent, kind, "").parent
        files = os.listdir(folder) if folder.is_dir() else []
        return [file.removesuffix(".json") for file in files if file.endswith(".json") and file[0] != "."]


def _create(path: Path, record: JsonObject) -> bool:
    return create_once(path, {"format": FORMAT, "sha256": documents.digest(record)} | record)


def _read(model: type[D], path: Path) -> D:
    try:
        record = documents.read_json(path)
    except Invalid as error:
        raise Invalid(ErrorCode.STORE_UNREADABLE, error.message, error.detail) from None
    if isinstance(record, dict) and record.pop("format", None) == FORMAT and record:
        if record.pop("sha256", None) != documents.digest(record):
            raise _damaged(path, "it was edited or damaged")
        with suppress(ValidationError):
            # Not strict, because the digest takes 2.0 for 2.
            return convert(record, model, strict=False)
    raise _damaged(path, f"not a record of format {FORMAT}")


def _damaged(path: Path, cause: str) -> Invalid:
    return documents.unreadable(path, f"{cause}. Restore it from a backup", ErrorCode.STORE_UNREADABLE)
