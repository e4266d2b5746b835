"""A store in a folder. It needs no lock: a generation is a file, and creating it is the swap."""

import os
from pathlib import Path
from typing import Any

from imprint_client.errors import ErrorCode, Invalid
from imprint_client.references import clean_name
from releases import documents
from releases.documents import FORMAT, Document, create_once
from releases.evaluation.report import verify
from releases.packages import read_package
from releases.rollouts import Head, State
from releases.stores.keeper import Keeper

_EVENT_KEYS = {"generation", "action", "package_digest", "stable", "under_way"}


class FolderStore(Keeper):
    def __init__(self, root: Path, tenant: str) -> None:
        if root.exists() and not root.is_dir():
            raise documents.unreadable(
                root, "a store is a folder, and this is a file", ErrorCode.STORE_UNREADABLE
            )
        self.root, self.tenant = root, clean_name(tenant, "tenant")

    def head(self, agent: str) -> Head:
        # Generations have no gaps, so doubling and halving finds the last without listing them.
        last, beyond = 0, 1
        while self._event_path(agent, beyond).exists():
            last, beyond = beyond, beyond * 2
        while beyond - last > 1:
            middle = (last + beyond) // 2
            last, beyond = (middle, beyond) if self._event_path(agent, middle).exists() else (last, middle)
        return Head.after(self._event(agent, last)) if last else Head()

    def state(self, agent: str) -> State:
        numbers = [int(name) for name in self._names(agent, "history") if name.isdecimal()]
        return State(tuple(self._event(agent, number) for number in range(1, max(numbers, default=0) + 1)))

    def append(self, agent: str, event: Document) -> bool:
        return create_once(self._event_path(agent, event["generation"]), _sealed(event))

    def package(self, agent: str, digest: str) -> Document | None:
        path = self._path(agent, "packages", digest)
        if not path.exists():
            return None
        package = read_package(path)
        documents.check_digest(digest, package["package"], str(path))
        return package

    def put_package(self, agent: str, package: Document) -> None:
        path = self._path(agent, "packages", package["package_digest"])
        documents.write_atomically(path, documents.to_json(package).encode(), durable=True)

    def find_packages(self, agent: str, prefix: str | None, source_revision: str) -> list[str]:
        digests = self._names(agent, "packages")
        if prefix in digests:
            return [prefix]
        return [
            digest
            for digest in digests
            if (prefix and digest.startswith(prefix))
            or self.published(agent, digest)["package"]["source_revision"] == source_revision
        ]

    def report(self, agent: str, digest: str) -> Document | None:
        path = self._path(agent, "reports", digest)
        return verify(documents.read_json(path), str(path)) if path.exists() else None

    def put_evidence(self, agent: str, plan: Document, report: Document) -> None:
        create_once(self._path(agent, "plans", plan["plan_digest"]), plan)
        create_once(self._path(agent, "reports", report["report_digest"]), report)

    def run(self, agent: str, run: str) -> Document | None:
        path = self._run_path(agent, run)
        return _read(path, {"package_digest", "generation"}) if path.exists() else None

    def put_run(self, agent: str, run: str, record: Document) -> Document:
        path = self._run_path(agent, run)
        return record if create_once(path, _sealed({"run": run} | record)) else _read(path, set(record))

    def put_model(self, agent: str, run: str, model: str) -> str:
        path = self._run_path(agent, run).with_suffix(".finished.json")
        created = create_once(
            path, _sealed({"run": run, "model": model, "finished_at": self.signature()["at"]})
        )
        return model if created else _read(path, {"model"})["model"]

    def _event(self, agent: str, generation: int) -> Document:
        path = self._event_path(agent, generation)
        event = _read(path, _EVENT_KEYS)
        if event["generation"] != generation:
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


def _sealed(record: Document) -> Document:
    return {"format": FORMAT, "sha256": documents.digest(record)} | record


def _read(path: Path, keys: set[str]) -> Document:
    try:
        record: Any = documents.read_json(path)
    except Invalid as error:
        raise Invalid(ErrorCode.STORE_UNREADABLE, error.message, error.detail) from None
    if not isinstance(record, dict) or record.pop("format", None) != FORMAT or not keys <= record.keys():
        raise _damaged(path, f"not a record of format {FORMAT}")
    if record.pop("sha256", None) != documents.digest(record):
        raise _damaged(path, "it was edited or damaged")
    return record


def _damaged(path: Path, cause: str) -> Invalid:
    return documents.unreadable(path, f"{cause}. Restore it from a backup", ErrorCode.STORE_UNREADABLE)
