"""MLflow and Phoenix, through the calls that their own clients make."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.harness.environments import NO_TELEMETRY, installed
from benchmarks.harness.processes import Command, Service
from benchmarks.harness.servers import VERSIONS, Server
from tests.support.server import free_port

MLFLOW_API = "/api/2.0/mlflow"
IS_PROMPT = {"key": "mlflow.prompt.is_prompt", "value": "true"}


class Peer(Server):
    list_page: str

    def fetch_list(self) -> None:
        """The data of a list page."""
        self.http.get(self.list_path()).raise_for_status()

    @abstractmethod
    def command_line(self) -> Command: ...

    @abstractmethod
    def environment(self) -> Mapping[str, str]: ...

    def launch(self) -> Service:
        return Service(self.command_line(), self.environment(), self.folder / "server.log", self.folder)


class MLflow(Peer):
    title = "MLflow"
    list_page = "/#/prompts"
    ready_path = f"{MLFLOW_API}/registered-models/search"

    def command_line(self) -> Command:
        store = self.database_url or f"sqlite:///{self.folder}/mlflow.db"
        store = store.replace("postgresql://", "postgresql+psycopg2://")
        address = ["--host", "127.0.0.1", "--port", str(self.port)]
        return [
            installed("mlflow") / "bin/mlflow",
            "server",
            "--workers",
            "2",
            "--backend-store-uri",
            store,
            *address,
        ]

    def environment(self) -> Mapping[str, str]:
        return {**NO_TELEMETRY, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    def publish_text(self, name: str, text: str, first: bool) -> Any:
        if first:
            self.call("POST", f"{MLFLOW_API}/registered-models/create", {"name": name, "tags": [IS_PROMPT]})
        tags = [IS_PROMPT, {"key": "mlflow.prompt.text", "value": text}]
        body = {"name": name, "source": "dummy-source", "tags": tags}
        return self.call("POST", f"{MLFLOW_API}/model-versions/create", body)["model_version"]["version"]

    def label(self, name: str, version: Any) -> None:
        body = {"name": name, "alias": "production", "version": version}
        self.call("POST", f"{MLFLOW_API}/registered-models/alias", body)

    def resolve_path(self, name: str, selector: str) -> str:
        if selector == "number":
            return f"{MLFLOW_API}/model-versions/get?name={name}&version={VERSIONS}"
        alias = "production" if selector == "label" else "latest"
        return f"{MLFLOW_API}/registered-models/alias?name={name}&alias={alias}"

    def list_path(self) -> str:
        only_prompts = "tags.%60mlflow.prompt.is_prompt%60%20%3D%20%27true%27"
        return f"{MLFLOW_API}/registered-models/search?max_results=100&filter={only_prompts}"


class Phoenix(Peer):
    title = "Phoenix"
    list_page = "/prompts"
    ready_path = "/v1/prompts"

    def __init__(self, folder: Path, database_url: str | None) -> None:
        super().__init__(folder, database_url)
        self._labelled: dict[str, str] = {}

    def command_line(self) -> Command:
        return [installed("phoenix") / "bin/phoenix", "serve"]

    def environment(self) -> Mapping[str, str]:
        return {
            **NO_TELEMETRY,
            "PHOENIX_HOST": "127.0.0.1",
            "PHOENIX_PORT": str(self.port),
            "PHOENIX_GRPC_PORT": str(free_port()),
            "PHOENIX_WORKING_DIR": str(self.folder),
            "PHOENIX_SQL_DATABASE_URL": self.database_url or f"sqlite:///{self.folder}/phoenix.db",
        }

    def publish_text(self, name: str, text: str, first: bool) -> Any:
        version = {
            "model_provider": "OPENAI",
            "model_name": "some-model",
            "template": {"type": "chat", "messages": [{"role": "user", "content": text}]},
            "template_type": "CHAT",
            "template_format": "MUSTACHE",
            "invocation_parameters": {"type": "openai", "openai": {}},
        }
        return self.call("POST", "/v1/prompts", {"prompt": {"name": name}, "version": version})["data"]["id"]

    def label(self, name: str, version: Any) -> None:
        self.call("POST", f"/v1/prompt_versions/{version}/tags", {"name": "production"})
        self._labelled[name] = version

    def resolve_path(self, name: str, selector: str) -> str:
        if selector == "number":
            return f"/v1/prompt_versions/{self._labelled[name]}"
        return f"/v1/prompts/{name}/{'tags/production' if selector == 'label' else 'latest'}"

    def list_path(self) -> str:
        return "/v1/prompts?limit=100"

    def fetch_list(self) -> None:
        """Its REST list has no version or tag, so its page asks GraphQL, for more than this."""
        fields = "name description version { createdAt } versionTags { name }"
        body = {"query": f"{{ prompts(first: 100) {{ edges {{ node {{ {fields} }} }} }} }}"}
        assert "errors" not in self.http.post("/graphql", json=body).raise_for_status().text


PEERS: dict[str, type[Peer]] = {"mlflow": MLflow, "phoenix": Phoenix}
