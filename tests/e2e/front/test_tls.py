"""TLS and HTTP/2, on both sides."""

import json
import select
import socket
import ssl
import subprocess
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import pytest
import trustme

from harness import Stateless, initialize, post, tool_call, wicket


@pytest.fixture
def pki(folder):
    """A folder with an authority, and a certificate that it issued for loopback."""
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(folder / "cert.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    issued.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    return folder


@pytest.fixture
def secure(serve, pki):
    return serve("hide: [secret]", "--tls-cert", pki / "cert.pem", "--tls-key", pki / "key.pem")


def curl(client, request, *flags):
    """The HTTP version used, and the body."""
    body, headers = client.dress(request)
    headers = {**headers, "Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    command = ["curl", "-qsS", "-w", "\n%{http_version}", "--data-binary", json.dumps(body), *flags, client.url]
    command += [f"-H{name}: {value}" for name, value in headers.items()]
    text, _, version = subprocess.check_output(command, text=True, timeout=30).rpartition("\n")
    return version, text


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_the_front_speaks_tls(secure, pki, version):
    assert secure.url.startswith("https://")
    for tool, expected in [("echo", "ran echo"), ("secret", "POLICY DENIED")]:
        used, body = curl(secure.stateless(), tool_call(tool), f"--http{version}", "--cacert", pki / "ca.pem")
        assert used == version and expected in body


def test_a_tls_front_takes_no_plain_request_and_lives_on(secure, server, pki):
    with pytest.raises(subprocess.CalledProcessError):
        curl(Stateless(secure.url.replace("https:", "http:")), tool_call("wipe"), "--fail")
    curl(secure.stateless(), tool_call("echo"), "--cacert", pki / "ca.pem")
    assert server.calls() == ["echo"]


def test_the_front_speaks_http2_without_tls(serve, connect):
    call = tool_call("progress")
    call["params"]["_meta"] = {"progressToken": 1}
    used, body = curl(connect(serve().url), call, "--http2-prior-knowledge")
    assert (used, body.count("notifications/progress"), body.count("ran progress")) == ("2", 2, 1)


def test_one_gateway_can_stand_before_another_over_tls(secure, start, gateway_file, pki, connect):
    client = connect(start(gateway_file(inner={"url": secure.url, "ca": "ca.pem"})).url)
    assert len(client.call("large", text="x", times=12 << 20).text) == 12 << 20
    assert client.call("secret").outcome == "denied"


def unwrap_tls(listener, context, url, openings):
    """Passes each connection's plain bytes to `url`, and keeps the first of them."""

    def carry(connection):
        address = urlsplit(url)
        with (
            suppress(OSError),
            context.wrap_socket(connection, server_side=True) as outer,
            socket.create_connection((address.hostname, address.port)) as inner,
        ):
            source, data = outer, outer.recv(1 << 16)
            openings.append(data)
            while data:
                (inner if source is outer else outer).sendall(data)
                source = select.select([outer, inner], [], [])[0][0]
                data = source.recv(1 << 16)

    with suppress(OSError):
        while True:
            threading.Thread(target=carry, args=(listener.accept()[0],), daemon=True).start()


def test_a_server_that_offers_http2_is_spoken_to_in_it(serve, start, gateway_file, pki, connect):
    context, openings = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), []
    context.load_cert_chain(pki / "server.pem")
    context.set_alpn_protocols(["h2"])
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=unwrap_tls, args=(listener, context, serve().url, openings), daemon=True).start()
        entry = {"url": f"https://127.0.0.1:{listener.getsockname()[1]}/mcp", "ca": "ca.pem"}
        assert connect(start(gateway_file(inner=entry)).url).call("echo").text == "ran echo"
    assert {opening[:14] for opening in openings} == {b"PRI * HTTP/2.0"}


@pytest.mark.parametrize("sse", [False, True])
def test_an_authority_can_be_named_by_flag(serve, server, pki, sse):
    server.configure(sse=sse).listen("--certificate", pki / "server.pem")
    assert post(serve().url, initialize()).error
    assert server.received() == []
    session = serve("default: allow", "--ca", pki / "ca.pem", "--header", "X-Key: 1234").session()
    assert session.call("echo").text == "ran echo"
    assert {each.headers.get("x-key") for each in server.received()} == {"1234"}


def test_an_authority_is_trusted_for_its_own_server_alone(start, gateway_file, server, pki):
    server.listen("--certificate", pki / "server.pem")
    session = start(gateway_file(trusting=server.entry | {"ca": "ca.pem"}, wary=server.entry)).session()
    assert session.call("trusting__echo").text == "ran echo"
    assert "certificate" in session.call("wary__echo").error["message"]


def test_a_bad_certificate_file_stops_the_start_and_is_named(pki, server):
    (pki / "policy.yaml").write_text("default: allow")
    trustme.CA().private_key_pem.write_to_path(pki / "other.pem")
    server.listen("--certificate", pki / "server.pem")
    for culprit, flags in [
        ("absent.pem", ["--tls-cert", pki / "absent.pem", "--tls-key", pki / "key.pem"]),
        ("other.pem", ["--tls-cert", pki / "cert.pem", "--tls-key", pki / "other.pem"]),
        ("--tls-key", ["--tls-cert", pki / "cert.pem"]),
        ("key.pem", ["--ca", pki / "key.pem"]),
    ]:
        done = wicket("serve", "-c", pki / "policy.yaml", "--port", "0", *flags, *server.flags)
        assert done.returncode != 0 and culprit in done.stderr, done.stderr
