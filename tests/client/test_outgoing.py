"""Every outgoing call takes the environment's proxy, written as host:port, and its SSL_CERT_FILE."""

import os
import subprocess
import sys

import pytest

from imprint_client import Client, Invalid
from imprint_client.network import proxy_for
from registry.catalog.models import Version
from tests.client.company_network import HOST, CompanyNetwork
from tests.decisions.fake_provider import FakeProvider
from tests.decisions.schemas import route
from tests.support.server import MANAGE, ROOT

CLIENTS = """
import asyncio
from imprint_client import AsyncClient, Client
from imprint_client.langfuse import prompts_from

print(Client(follow=False).resolve("support/tone").render())
print(asyncio.run(AsyncClient(follow=False).resolve("support/tone")).render())
print(prompts_from("support").get("http://127.0.0.1/api/public/v2/prompts/tone?version=1").json()["prompt"])
"""

DOWNLOAD = """
from imprint_core.providers import Provider, local

print(*(open(path).read() for path in local.download(Provider(name="local", model="company/model"))))
"""

both_schemes = pytest.mark.parametrize("scheme", ["http", "https"])


def run(env, *command):
    env = os.environ | {"PYTHONPATH": str(ROOT / "client")} | env
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@both_schemes
def test_clients_and_commands(server, world, tmp_path, scheme):
    world.publish("tone", "Kind")
    world.add_registry("copy")
    (tmp_path / "pack.ael").write_text('[dependencies]\n"support/tone" = "^1"\n')
    with CompanyNetwork(server.url, tmp_path) as network:
        url, key = network.url(scheme), world.key()
        env = network.env | {"IMPRINT_URL": url, "IMPRINT_API_KEY": key}
        assert run(env, sys.executable, "-c", CLIENTS).split() == ["Kind"] * 3
        run(env, *MANAGE, "pack-install", "--root", tmp_path)
        env |= {"LANGFUSE_PUBLIC_KEY": "support", "LANGFUSE_SECRET_KEY": key}
        run(env, *MANAGE, "import", url, "--registry", "copy")
    assert (tmp_path / ".package/support/tone/1.0.0/content.json").exists()
    assert Version.objects.filter(entry__registry__slug="copy").count() == 1


@both_schemes
def test_providers(start_server, world, tmp_path, scheme):
    world.publish("route", route())
    with FakeProvider() as model, CompanyNetwork(model.url, tmp_path) as network:
        model.url = network.url(scheme) + "/v1"
        (start_server.data / "providers.toml").write_text(model.table())
        api = start_server(env=network.env).api(world.key("decide"))
        answer = api.post(
            "/decisions", json={"schema": "support/route", "inputs": {"message": "parcel late"}}
        )
    assert answer.json().get("decision") == "delivery", answer.text


@both_schemes
def test_the_download_of_a_model(impostor, tmp_path, scheme):
    pytest.importorskip("onnxruntime")
    impostor.answer = lambda path: (200, b"weights", {"X-Repo-Commit": "a" * 40, "ETag": '"1"'})
    with CompanyNetwork(impostor.url, tmp_path) as network:
        hub = {"HF_ENDPOINT": network.url(scheme), "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        hub |= {"HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_TELEMETRY": "1", "no_proxy": "fd00::/8,[::1]"}
        assert run(network.env | hub, sys.executable, "-c", DOWNLOAD).split() == ["weights"] * 2


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("SSL_CERT_FILE", "absent.pem"),
        ("SSL_CERT_FILE", __file__),
        ("https_proxy", "ftp://me:secret@127.0.0.1"),
    ],
    ids=["no file", "no certificate", "no proxy"],
)
def test_a_bad_variable_is_named(impostor, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    monkeypatch.setenv("no_proxy", "")
    with pytest.raises(Invalid, match=variable) as raised:
        Client(impostor.url.replace("http", "https").replace("127.0.0.1", HOST)).resolve("support/tone")
    assert value.replace("me:secret", "***") in str(raised.value)
    assert "secret" not in str(raised.value)


ODD_ENTRIES = ["localhost,fd00::/8", "[::1]", "[fd00::1]:8000, *.example.com;<local>", "[oops,a:b:c"]


@pytest.mark.parametrize("no_proxy", ODD_ENTRIES)
def test_no_entry_of_no_proxy_stops_a_call(server, world, tmp_path, no_proxy):
    world.publish("tone", "Kind")
    env = {"IMPRINT_URL": server.url, "IMPRINT_API_KEY": world.key(), "no_proxy": no_proxy}
    run(env, *MANAGE, "export", tmp_path / "export", "--registry", "support")
    with CompanyNetwork(server.url, tmp_path) as network:
        env = network.env | env | {"IMPRINT_URL": network.url("http")}
        assert run(env, sys.executable, "-c", CLIENTS).split() == ["Kind"] * 3


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("fd00::/8", "[fd12::1]:8000", "[fe80::1]"),
        ("[fd00::1]", "[fd00::1]:8000", "[fd00::2]"),
        ("fd00::1", "[fd00::1]", "[fd00::2]"),
        ("[fd00::1]:8000", "[fd00::1]:8000", "[fd00::1]:9000"),
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        ("*.example.com", "a.example.com", "notexample.com"),
        (".Example.com", "a.example.com", "example.org"),
        ("example.com:80", "example.com", "example.com:81"),
        ("http://example.com", "example.com", "example.org"),
    ],
)
def test_which_addresses_no_proxy_covers(monkeypatch, entry, covered, other):
    monkeypatch.setenv("http_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", f"localhost, {entry}")
    assert [proxy_for(f"http://{host}") for host in (covered, other)] == [None, "http://127.0.0.1:3128"]
