"""The server and its commands, as an operator runs them."""

import json
import os
import socket
import sqlite3
import subprocess
from contextlib import suppress

import httpx
import psutil
import pytest
from django.db import connection

from tests.support.server import MANAGE, METRICS_TOKEN, Server, unread, wait_until
from tests.support.world import prompt

VERSIONS = "/registries/support/entries/greeting/versions"
REF = "/resolve/support/greeting"


def furnish(server):
    server.command("create-organization", "acme")
    api = server.api(server.command("create-key", "--organization", "acme", "--scope", "admin")["key"])
    api.post("/registries", json={"slug": "support"})
    assert api.post(VERSIONS, json={"content": prompt("Hi")}).status_code == 201
    return api


def refusal(data, *arguments, **env):
    env = os.environ | {"IMPRINT_DATA": str(data), "DATABASE_URL": ""} | env
    done = subprocess.run([*MANAGE, *arguments], env=env, capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("on_postgres", [False, True])
def test_two_servers_start_together_on_an_empty_database(tmp_path, request, on_postgres):
    url = request.getfixturevalue("cluster").url() if on_postgres else None
    servers = [Server(tmp_path, url).start(wait=False) for _ in range(2)]
    try:
        for server in servers:
            wait_until(server.ready, 120)
        api = furnish(servers[0])
        assert api.get(f"{servers[1].url}/api/v1{REF}").json()["version"] == "1.0.0"
    finally:
        for server in servers:
            server.kill()


def test_while_postgresql_is_down_nothing_is_answered_from_memory(tmp_path, cluster):
    with Server(tmp_path, cluster.url()) as server:
        api = furnish(server)
        assert [api.get(REF).status_code for _ in range(3)] == [200] * 3
        cluster.stop()
        for answer in (api.get(REF), api.post(VERSIONS, json={}), api.get(f"{server.url}/healthz")):
            assert (answer.status_code, answer.json()["code"]) == (503, "database_unavailable")
        assert api.get(server.url, headers={"Cookie": "sessionid=" + "a" * 32}).status_code == 503
        cluster.start()
        wait_until(lambda: api.get(REF).status_code == 200)
        assert api.post(VERSIONS, json={"content": prompt("Hello")}).status_code == 201
        assert api.get(REF).json()["version"] == "1.0.1"
        assert "Traceback" not in server.output


@pytest.mark.slow
def test_verify_names_a_damaged_version(tmp_path):
    with Server(tmp_path) as server:
        furnish(server)
    with sqlite3.connect(tmp_path / "imprint.sqlite3") as database:
        database.execute("DROP TRIGGER version_no_update")
        database.execute("UPDATE catalog_version SET canonical = replace(canonical, 'Hi', 'Ho')")
    assert json.loads(refusal(tmp_path, "verify"))["detail"] == {"versions": ["support/greeting@1.0.0"]}


@pytest.mark.slow
def test_commands_name_what_is_wrong(tmp_path):
    assert "no organization acme" in refusal(
        tmp_path, "create-key", "--organization", "acme", "--scope", "read"
    )
    assert "invalid_name" in refusal(tmp_path, "create-organization", "two words")
    assert "DATABASE_URL" in refusal(tmp_path, "serve", DATABASE_URL="mysql://127.0.0.1/imprint")
    assert "IMPRINT_PUBLIC_URL" in refusal(tmp_path, "serve", IMPRINT_PUBLIC_URL="prompts.example.com")
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        assert "cannot_listen" in refusal(tmp_path, "serve", "--port", str(taken.getsockname()[1]))


def test_a_body_past_the_limit_is_refused_unread(server):
    with socket.create_connection(("127.0.0.1", server.port)) as wire:
        wire.sendall(b"POST /api/v1/render HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999999\r\n\r\n{")
        assert b" 413 " in wire.recv(100)


def test_credentials_of_any_bytes_are_only_wrong(server):
    for header in (
        b"Authorization: Basic \xff=",
        b"Authorization: Bearer \xe9",
        b"Cookie: sessionid=\xff; =",
    ):
        with socket.create_connection(("127.0.0.1", server.port)) as wire:
            wire.sendall(b"GET /api/v1/keys HTTP/1.1\r\nHost: x\r\n%s\r\n\r\n" % header)
            assert wire.recv(12) in (b"HTTP/1.1 400", b"HTTP/1.1 401", b"HTTP/1.1 403")


def test_a_chunked_body_is_read(server, world):
    chunks = iter([b'{"content": {"type": "prompt", ', b'"template": "Hi"}}'])
    assert server.api(world.key()).post(VERSIONS, content=chunks).status_code == 201


def test_only_the_operators_token_reads_the_metrics(start_server, world):
    def status(server, credential):
        return server.api(credential).get(f"{server.url}/metrics").status_code

    server, without_token = start_server(), start_server(env={"IMPRINT_METRICS_TOKEN": ""})
    assert [status(server, each) for each in (METRICS_TOKEN, world.key(), "guess", None)] == [
        200,
        403,
        403,
        403,
    ]
    refused = without_token.api().get(f"{without_token.url}/metrics", headers={"Authorization": "Bearer"})
    assert refused.status_code == 403 and "IMPRINT_METRICS_TOKEN" in refused.json()["message"]


def test_a_dead_workers_gauges_end_with_it_and_its_counts_stay(server, world):
    cursor = server.api().get("/changes").json()["cursor"]

    def no_client_waits():
        with suppress(httpx.TransportError):
            return server.metric("imprint_waiting_clients") == 0

    with unread(server.port, f"/api/v1/changes?wait=100&after={cursor}"):
        wait_until(lambda: server.metric("imprint_waiting_clients") == 1)
        for worker in psutil.Process(server.process.pid).children():
            worker.kill()
        wait_until(no_client_waits)
    assert server.metric('imprint_requests_total{route="api/v1/changes"') == 1


def test_the_log_of_a_fault_holds_no_key_and_no_input(server, world):
    key = world.key()
    with connection.cursor() as cursor:
        cursor.execute("CREATE UNIQUE INDEX sabotage ON catalog_version (note)")
    answers = [
        server.api(key).post(
            VERSIONS, json={"content": prompt(f"confidential {index}"), "note": "confidential"}
        )
        for index in range(2)
    ]
    assert (answers[1].status_code, answers[1].json()["code"]) == (500, "server_error")
    assert "IntegrityError" in server.output
    assert "confidential" not in server.output and key not in server.output


def test_migrations_match_the_models(db):
    from django.core.management import call_command

    call_command("makemigrations", check=True, dry_run=True, verbosity=0)
