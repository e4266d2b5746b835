"""Imprint's production server, with an organization, a private registry and keys."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx

from benchmarks.harness.processes import run
from benchmarks.harness.servers import VERSIONS, Server
from tests.support import server as support

SELECTORS = {"number": f"@1.0.{VERSIONS - 1}", "label": "@production", "latest": "", "range": "@%5E1"}


class Imprint(Server):
    title = "Imprint"
    ready_path = "/healthz"
    organization = "acme"
    registry = "bench"

    def __init__(self, folder: Path, database_url: str | None, env: Mapping[str, str] | None = None) -> None:
        super().__init__(folder, database_url)
        self.env = {"IMPRINT_DATA": str(folder), "DATABASE_URL": database_url or "", **(env or {})}
        self.key = ""
        self._browser: httpx.Client | None = None

    def launch(self) -> support.Server:
        server = support.Server(self.folder, self.database_url, workers=2, env=self.env)
        server.port = self.port
        return server.start(wait=False)

    def manage(self, *arguments: str) -> str:
        return run([*support.MANAGE, *arguments], self.env)

    def python(self, module: str, *arguments: object) -> str:
        """Call `main(*arguments)` of a module with Django set up on this server's database."""
        script = f"import {module}; {module}.main(*{arguments!r})"
        return self.manage("shell", "--no-imports", "--command", script)

    def set_up(self) -> None:
        self.manage("create-organization", self.organization)
        created = self.manage("create-key", "--organization", self.organization, "--scope", "admin")
        self.key = json.loads(created)["key"]
        self.http.headers["Authorization"] = f"Bearer {self.key}"
        self.call("POST", "/api/v1/registries", {"slug": self.registry, "visibility": "private"})

    def write_files(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def signed_in(self) -> httpx.Client:
        """A client for pages, signed in as the organization's admin."""
        if self._browser is None:
            session = self.python("benchmarks.harness.people", self.organization).strip()
            self._browser = httpx.Client(
                base_url=self.url, cookies={"sessionid": session}, timeout=120, trust_env=False
            )
        return self._browser

    def create_key(self, scope: str) -> str:
        return self.call("POST", "/api/v1/keys", {"name": f"{scope} key", "scope": scope})["key"]

    def entry_path(self, name: str) -> str:
        return f"/api/v1/registries/{self.registry}/entries/{name}"

    def publish(self, name: str, content: dict[str, Any], **fields: Any) -> dict[str, Any]:
        return self.call("POST", f"{self.entry_path(name)}/versions", {"content": content, **fields})

    def publish_text(self, name: str, text: str, first: bool = False) -> Any:
        return self.publish(name, {"type": "prompt", "template": text})["version"]

    def label(self, name: str, version: Any) -> None:
        self.call("PUT", f"{self.entry_path(name)}/labels/production", {"version": version})

    def resolve_path(self, name: str, selector: str) -> str:
        return f"/api/v1/resolve/{self.registry}/{name}{SELECTORS[selector]}"

    def list_path(self) -> str:
        return f"/r/{self.registry}"
