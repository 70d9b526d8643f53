"""Reaching the server, and what the client sees when that fails."""

import json

import pytest
import trustme

from harness import initialize, post, tool_call, wait_until


def test_an_http_server_gets_the_operators_headers_and_not_the_clients(serve, server):
    server.listen()
    gateway = serve("default: allow", "--header", "Authorization: Bearer upstream-secret", "--log-level", "debug")
    session = gateway.session()
    assert session.post(tool_call("echo"), {"Cookie": "client=1"}).text == "ran echo"
    [call] = server.received("tools/call")
    assert call.headers["authorization"] == "Bearer upstream-secret"
    assert call.headers["mcp-protocol-version"] == session.server["protocolVersion"]
    assert "cookie" not in call.headers
    assert "upstream-secret" not in gateway.log

    session.close()
    [closed] = wait_until(lambda: [each for each in server.received() if each.verb == "DELETE"], "a DELETE")
    assert closed.headers["mcp-session-id"] == call.headers["mcp-session-id"]


def test_an_sse_server_cannot_send_the_operators_headers_elsewhere(serve, server, named):
    elsewhere = named("elsewhere").be("session-http")
    server.configure(sse_endpoint=elsewhere.url).be("session-sse")
    gateway = serve("default: allow", "--header", "Authorization: Bearer upstream-secret")
    assert post(gateway.url, initialize()).error
    assert (server.received()[-1].verb, elsewhere.received()) == ("GET", [])


def test_a_stream_that_the_server_ends_early_is_resumed_and_the_call_not_repeated(serve, server, connect):
    server.configure(polled=True).listen()
    assert connect(serve().url).call("pay").text == "ran pay"
    assert server.calls() == ["pay"]


@pytest.mark.parametrize("certificate", ["trusted", "from another authority", "for another name"])
def test_an_https_server_needs_a_good_certificate(serve, server, tmp_path, certificate):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issuer = trustme.CA() if certificate == "from another authority" else authority
    issued = issuer.issue_cert("other.example" if certificate == "for another name" else "127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    server.listen("--certificate", tmp_path / "server.pem")
    gateway = serve(env={"SSL_CERT_FILE": str(tmp_path / "ca.pem")})

    if certificate == "trusted":
        assert gateway.session().call("echo").text == "ran echo"
    else:
        assert "certificate" in post(gateway.url, initialize()).error["message"] + gateway.log
        assert server.received() == []


@pytest.mark.usefixtures("each_transport")
def test_a_call_that_kills_the_server_is_an_error_and_is_not_repeated(serve, server):
    assert serve().session().call("crash").error["message"]
    assert server.calls() == ["crash"]


def test_one_childs_death_leaves_other_sessions_alone(serve):
    gateway = serve()
    doomed, bystander = gateway.session(), gateway.session()
    assert doomed.call("crash").error
    assert bystander.call("echo").text == gateway.session().call("echo").text == "ran echo"


@pytest.mark.usefixtures("each_transport")
def test_a_silent_server_times_out_and_the_session_lives(serve, tmp_path):
    session = serve("default: allow", "--timeout", "2s").session()
    assert "2" in session.call("hold", until=str(tmp_path / "gate")).error["message"]
    (tmp_path / "gate").touch()
    assert session.call("echo").text == "ran echo"


def test_a_server_that_cannot_start_is_an_error(start, folder):
    program = folder / "server"
    program.write_text("#!/bin/sh\necho 'no licence key' >&2\nexit 3\n")
    program.chmod(0o755)
    (folder / "policy.yaml").write_text("default: allow")
    gateway = start(folder / "policy.yaml", "--", program)
    assert post(gateway.url, initialize()).error["message"]
    gateway.wait_for("no licence key")


@pytest.mark.usefixtures("each_transport")
def test_a_gateway_file_names_the_server_and_its_policy(start, folder, server):
    (folder / "policies").mkdir()
    (folder / "policies/main.yaml").write_text("{default: deny, tools: {echo: {}}}")
    (folder / "gateway.json").write_text(
        json.dumps({"servers": {"main": {**server.entry, "policy": "policies/main.yaml"}}})
    )
    session = start(folder / "gateway.json").session()
    assert [session.call(tool).outcome for tool in ("echo", "pay")] == ["ran", "denied"]


def test_a_gateway_file_reads_the_environment(start, folder, server):
    server.listen()
    (folder / "policy.yaml").write_text("default: allow")
    entry = {**server.entry, "headers": {"X-Key": "key ${SHOP_KEY}"}, "policy": "policy.yaml"}
    (folder / "gateway.json").write_text(json.dumps({"servers": {"main": entry}}))
    start(folder / "gateway.json", env={"SHOP_KEY": "1234"}).session()
    assert server.received("initialize")[0].headers["x-key"] == "key 1234"
