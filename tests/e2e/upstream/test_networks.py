"""Proxies, certificates, redirects and balancers between the gateway and a server."""

import json
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from harness import ROOT, initialize, post
from harness.relay import Relay


@pytest.fixture
def relay(server):
    relays = []

    def relay(*options):
        server.listen(*options)
        relays.append(Relay(urlsplit(server.url).port))
        return relays[-1]

    yield relay
    for each in relays:
        each.shutdown()
        each.server_close()


def self_signed(folder, name, *options):
    """Gives the certificate, and a file with its key too."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", *options]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    key.write_text(key.read_text() + certificate.read_text())
    return certificate, key


def failure_of(gateway):
    return post(gateway.url, initialize()).error["message"]


@pytest.mark.parametrize(
    ("variable", "scheme"), [("http_proxy", "http"), ("HTTPS_PROXY", "https"), ("ALL_PROXY", "https")]
)
def test_a_server_is_reached_through_the_proxy(relay, start, gateway_file, tmp_path, variable, scheme):
    certificate, key = self_signed(tmp_path, "mcp.test")
    proxy = relay(*(["--certificate", key] if scheme == "https" else []))
    entry = {"url": f"{scheme}://mcp.test/mcp"} | ({"ca": str(certificate)} if scheme == "https" else {})
    gateway = start(gateway_file(main=entry), env={variable: proxy.origin.replace("//", "//ann:pw@")})
    assert gateway.session().call("echo").text == "ran echo"
    wanted = ("POST", "http://mcp.test/mcp") if scheme == "http" else ("CONNECT", "mcp.test:443")
    assert {(verb, path, it["Proxy-Authorization"]) for verb, path, it in proxy.seen} == {(*wanted, "Basic YW5uOnB3")}


@pytest.mark.parametrize("exempt", ["other.test, 127.0.0.0/8", "*", "other.test"])
def test_no_proxy_exempts_a_host(relay, serve, tmp_path, exempt):
    certificate, key = self_signed(tmp_path, "127.0.0.1")
    proxy = relay("--certificate", key)
    gateway = serve("default: allow", "--ca", certificate, env={"HTTPS_PROXY": proxy.origin, "NO_PROXY": exempt})
    assert (gateway.session().call("echo").text, bool(proxy.seen)) == ("ran echo", exempt == "other.test")


def test_plain_http_on_loopback_never_goes_to_a_proxy(relay, serve):
    proxy = relay()
    assert (serve(env={"HTTP_PROXY": proxy.origin}).session().call("echo").text, proxy.seen) == ("ran echo", [])


def test_a_stdio_server_inherits_the_proxy_and_the_certificates(start, gateway_file, tmp_path):
    script = f'env > {tmp_path}/env; exec "$@"'
    command = ["sh", "-c", script, "sh", sys.executable, str(ROOT / "tests/servers/scripted.py")]
    given = {"https_proxy": "http://127.0.0.1:1", "NODE_EXTRA_CA_CERTS": "/office.pem"}
    start(gateway_file(main={"command": command}), env=given | {"OTHER_TOKEN": "x"}).session()
    seen = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().splitlines())
    assert given.items() <= seen.items() and "OTHER_TOKEN" not in seen


@pytest.mark.parametrize(
    ("name", "names", "is_trusted", "words"),
    [
        ("localhost", "", True, None),
        ("office", "DNS:localhost", True, None),
        ("office", "", True, "is for another name"),
        ("localhost", "DNS:office", True, "is for another name"),
        ("localhost", "", False, "not from a trusted authority"),
    ],
)
def test_a_self_signed_certificate_needs_trust_and_its_name(
    start, gateway_file, server, tmp_path, name, names, is_trusted, words
):
    certificate, key = self_signed(tmp_path, name, *(["-addext", f"subjectAltName={names}"] if names else []))
    server.listen("--certificate", key)
    trusted = certificate if is_trusted else self_signed(tmp_path, name)[0]
    gateway = start(gateway_file(main={"url": server.url.replace("127.0.0.1", "localhost"), "ca": str(trusted)}))
    assert words in failure_of(gateway) if words else gateway.session().call("echo").text == "ran echo"


def test_a_self_signed_certificate_expires(start, gateway_file, server, tmp_path):
    certificate, key = self_signed(tmp_path, "localhost")
    again = ["openssl", "x509", "-in", certificate, "-key", key, "-days", "-1"]
    expired = subprocess.run(again, check=True, capture_output=True, text=True).stdout
    key.write_text(key.read_text().replace(certificate.read_text(), expired))
    certificate.write_text(expired)
    server.listen("--certificate", key)
    entry = {"url": server.url.replace("127.0.0.1", "localhost"), "ca": str(certificate)}
    assert "has expired" in failure_of(start(gateway_file(main=entry)))


def test_only_a_redirect_within_the_origin_is_followed(relay, start, gateway_file, server):
    balancer, target = relay(), ["/mcp/"]
    balancer.edit = lambda path, _, send: send() if path == "/mcp/" else (307, {"Location": target[0]}, b"")
    session = start(gateway_file(main={"url": f"{balancer.origin}/mcp"})).session()
    assert session.call("echo").text == "ran echo"
    target[0] = f"{server.url}?key=secret"
    said = session.call("echo").error["message"]
    assert f"redirects to {server.url}," in said and server.calls() == ["echo"]


def test_a_balancers_cookie_returns_within_its_session(relay, start, gateway_file):
    balancer, replicas = relay(), iter("ab")

    def edit(_path, body, send):
        status, headers, content = send()
        cookie = {"Set-Cookie": f"replica={next(replicas)}; Path=/"} if b'"initialize"' in body else {}
        return status, headers | cookie, content

    balancer.edit = edit
    gateway = start(gateway_file(main={"url": f"{balancer.origin}/mcp"}))
    for session, cookie in zip([gateway.session(), gateway.session()], ["replica=a", "replica=b"], strict=True):
        assert session.call("echo").text == "ran echo"
        assert balancer.seen[-1][2]["Cookie"] == cookie


def test_a_refusals_advice_reaches_the_client_and_a_keep_alive_event_does_not(relay, start, gateway_file):
    balancer = relay()
    session = start(gateway_file(main={"url": f"{balancer.origin}/mcp"})).session()
    assert session.call("echo").text == "ran echo"
    challenge = 'Bearer error="insufficient_scope", scope="files:write"'
    for answer, words in [
        ((429, {"Retry-After": "30"}, b""), "try again in 30 s"),
        ((403, {"WWW-Authenticate": challenge}, b""), "needs the scope files:write"),
    ]:
        balancer.edit = lambda *_, answer=answer: answer
        assert words in session.call("echo").error["message"]

    def stream(_path, body, _send):
        answer = {"jsonrpc": "2.0", "id": json.loads(body)["id"], "result": {"content": []}}
        return 200, {"Content-Type": "text/event-stream"}, f"data: ping\n\ndata: {json.dumps(answer)}\n\n".encode()

    balancer.edit = stream
    assert session.call("echo").result == {"content": []}
