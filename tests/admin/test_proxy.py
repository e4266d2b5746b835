"""Behind nginx with TLS, on loopback, with IMPRINT_PUBLIC_URL as the only setting."""

import os
import re
import shutil
import socket
import ssl
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.admin.helpers import NEW_PASSWORD, Visitor, chosen, setup_link, signed_in
from tests.support.server import MANAGE, free_port, wait_until

CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {
        listen 127.0.0.1:PORT ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location / {
            proxy_pass UPSTREAM;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
        }
    }
}
"""
CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=imprint "
    "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
)
ADMIN = "admin@example.com"


@pytest.fixture
def proxied(start_server, tmp_path):
    """The server, and a function that makes a visitor who comes from a loopback address of their own."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not nginx:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed.")
    port = free_port()
    url = f"https://127.0.0.1:{port}"
    server = start_server(workers=2, env={"IMPRINT_PUBLIC_URL": url})
    subprocess.run(CERTIFY.split(), cwd=tmp_path, check=True, capture_output=True)
    (tmp_path / "nginx.conf").write_text(
        CONFIGURATION.replace("PORT", str(port)).replace("UPSTREAM", server.url)
    )
    trusted = ssl.create_default_context(cafile=tmp_path / "certificate.pem")

    def visitor(address="127.0.0.1"):
        transport = httpx.HTTPTransport(verify=trusted, local_address=address)
        return Visitor(url, transport=transport, headers={"Origin": url})

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            wait_until(listening)
            yield server, visitor
        finally:
            proxy.terminate()


def test_everything_works_behind_tls_and_the_limit_holds_across_workers(proxied):
    server, visitor = proxied
    url, admin = server.env["IMPRINT_PUBLIC_URL"], visitor()
    assert setup_link(server).startswith(url)
    started = admin.submit(
        setup_link(server), chosen(name="Admin", email=ADMIN, organization="Acme", samples="on")
    )
    assert all("Secure" in cookie for cookie in started.headers.get_list("Set-Cookie"))
    assert "max-age" in started.headers["Strict-Transport-Security"]
    welcome = admin.get("/welcome").text
    key, resolve = re.search(r"imp_\w+", welcome)[0], re.search(rf"{url}/api/v1/resolve/[\w/@-]+", welcome)[0]
    assert visitor().get(resolve, headers={"Authorization": f"Bearer {key}"}).json()["version"] == "1.0.1"
    invite = {"do": "invite", "email": "editor@example.com", "role": "member"}
    assert admin.submit("/o/acme/members", invite, {"Origin": "https://elsewhere.example"}).status_code == 403
    admin.submit("/o/acme/members", invite)
    assert (
        f"{url}/invitations/" in admin.get("/o/acme/members", headers={"X-Forwarded-Host": "x.example"}).text
    )

    def guess(number):
        return (
            visitor("127.0.0.2")
            .sign_in(ADMIN, "wrong", {"X-Forwarded-For": f"198.51.100.{number}"})
            .status_code
        )

    with ThreadPoolExecutor(8) as pool:
        answers = Counter(pool.map(guess, range(12)))
    answers.update(guess(number) for number in range(12, 18))
    assert answers == {400: 5, 429: 13}
    owner = visitor("127.0.0.3")
    owner.sign_in(ADMIN, NEW_PASSWORD)
    assert signed_in(owner)


def test_the_deployment_check_is_clean(tmp_path):
    env = os.environ | {"IMPRINT_DATA": str(tmp_path), "IMPRINT_PUBLIC_URL": "https://prompts.example.com"}
    env.pop("DJANGO_ALLOW_ASYNC_UNSAFE", None)
    checked = subprocess.run(
        [*MANAGE, "check", "--deploy", "--fail-level", "WARNING"], env=env, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stderr
