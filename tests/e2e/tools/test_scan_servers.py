"""How `wicket scan` finds and reaches servers."""

import json
import shlex
import shutil
import sys

import pytest
import trustme

from harness import ROOT, TOOLS, wicket
from harness.authority import CLIENT_ID, CLIENT_SECRET, Authority
from harness.scan import by_name, scan

CRASH = "import os, sys; print('bad key', os.environ['KEY'], sys.argv[1:], '\\x1b[2J', file=sys.stderr); sys.exit(7)"


@pytest.fixture
def authority(server):
    authority = Authority(server.be("session-http").url)
    yield authority
    authority.stop()


def test_every_page_is_listed_and_nothing_called(server, each_server):
    report = scan(*server.flags)
    assert set(by_name(report["tools"])) == set(TOOLS)
    (record,) = report["servers"]
    assert record["identity"]["claimed"] == {"name": "recorder", "version": "1"}
    assert record["identity"]["verified"]["tls_name"] is record["identity"]["verified"]["package"] is None
    assert record["auth"]["posture"] == ("open" if server.url else "local")
    assert "tools" in record["capabilities"] and not server.calls()


def test_a_tls_name_is_verified(server, folder):
    issuer = trustme.CA()
    issuer.cert_pem.write_to_path(folder / "ca.pem")
    issuer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    server.listen("--certificate", folder / "server.pem")
    (record,) = scan("--ca", folder / "ca.pem", *server.flags)["servers"]
    assert record["identity"]["verified"]["tls_name"] == "127.0.0.1" and record["auth"]["encrypted"]
    (record,) = scan(*server.flags, status=1)["servers"]
    assert record["identity"]["verified"]["tls_name"] is None and "certificate" in record["error"]["message"]


def test_a_server_that_wants_a_login_says_so(authority, folder):
    (record,) = scan("--upstream", authority.url, status=1)["servers"]
    assert record["auth"]["posture"] == "required" and "wicket login" in record["error"]["message"]

    oauth = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET, "issuer": authority.origin}
    entry = {"url": authority.url, "oauth": oauth}
    (folder / "gateway.json").write_text(json.dumps({"servers": {"guarded": entry}}))
    (record,) = scan("-c", folder / "gateway.json")["servers"]
    assert record["auth"] == {"posture": "required", "credentials": ["client credentials"], "encrypted": False}


def test_credentials_that_are_not_needed_leave_it_open(server, folder):
    server.configure(name="hush-header").listen()
    flags = ["--upstream", f"{server.url}?key=hush-query", "--header", "X-Key: hush-header"]
    (record,) = scan("-o", folder / "policy.yaml", "--html", folder / "page.html", *flags)["servers"]
    assert record["auth"] == {"posture": "open", "credentials": ["header x-key", "query"], "encrypted": False}
    assert "hush" not in (folder / "policy.yaml").read_text() + (folder / "page.html").read_text()


def test_a_forbidden_caller_shows_that_credentials_are_required(server):
    server.configure(refuses_with=403).listen()
    assert scan(*server.flags, status=1)["servers"][0]["auth"]["posture"] == "required"


def test_a_silent_server_is_given_up(server, folder):
    server.configure(ignores=["initialize"])
    report = scan("--timeout", "300ms", "-o", folder / "policy.yaml", *server.flags, status=1)
    assert "timed out" in report["servers"][0]["error"]["message"]
    assert not (folder / "policy.yaml").exists()


def test_failures_are_explained_and_the_rest_reported(server, folder, monkeypatch):
    monkeypatch.setenv("GIVEN", "hush-variable")
    arguments = ["-c", CRASH, "${GIVEN}", "--token", "hush-flag", "postgres://me:hush-url@localhost/db"]
    servers = {
        "good": {"command": server.command[0], "args": server.command[1:]},
        "crashes": {"command": sys.executable, "args": arguments, "env": {"KEY": "hush-env"}},
        "missing": {"command": "no-such-program"},
        "unset": {"command": "${NEVER_SET}"},
        "asks": {"command": "${input:api-key}"},
        "off": {"command": "no-such-program", "disabled": True},
    }
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    records = by_name(scan("-c", folder / ".mcp.json", "--fail-on", "low", status=1)["servers"])
    assert records.pop("good")["grade"]
    assert "bad key [redacted]" in records["crashes"]["error"]["stderr"][0]
    causes = {"crashes": "status: 7", "missing": "No such file", "unset": "NEVER_SET", "asks": "WICKET_INPUT_API_KEY"}
    assert records.keys() == causes.keys()
    for name, cause in causes.items():
        assert cause in records[name]["error"]["message"] and records[name]["grade"] is None
    done = wicket("scan", "-c", folder / ".mcp.json")
    assert "missing: starting no-such-program" in done.stderr and "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("claude_desktop_config.json", '{"mcpServers": SERVERS}'),
        (".vscode/mcp.json", '{"servers": SERVERS, /* "a" */}'),
        (".vscode/settings.json", '// mine\n{"a": "//\\",]", "mcp": {"servers": SERVERS,},\n}'),
    ],
)
def test_each_client_is_read(server, folder, monkeypatch, name, form):
    monkeypatch.setenv("PROGRAM", server.command[0])
    monkeypatch.setenv("WICKET_INPUT_WHO", "me")
    server.configure(name="NAME")
    arguments = [
        word.replace("NAME", "${input:who} ${NEVER_SET:-in} ${workspaceFolderBasename}") for word in server.command[1:]
    ]
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(form.replace("SERVERS", json.dumps({"one": {"command": "${env:PROGRAM}", "args": arguments}})))
    assert scan("-c", path)["servers"][0]["identity"]["claimed"]["name"] == f"me in {folder.name}"


def test_a_gateway_file_needs_no_policy_and_may_set_categories(named, folder):
    servers = {"a": named("a").entry | {"categories": {"echo": "financial"}}, "b": named("b").entry}
    path = folder / "gateway.json"
    path.write_text(json.dumps({"servers": servers}))
    echoes = {each["server"]: each for each in scan("-c", path)["tools"] if each["name"] == "echo"}
    assert echoes["a"]["category"] == "financial" != echoes["b"]["category"]
    assert [flag["id"] for flag in echoes["b"]["flags"]] == ["shadowed-name"]

    assert "--server" in wicket("scan", "-c", path, "-o", folder / "a.yaml").stderr
    assert list(by_name(scan("-c", path, "-o", folder / "a.yaml", "--server", "a")["servers"])) == ["a"]
    assert "financial" in (folder / "a.yaml").read_text()


def test_the_package_is_found_behind_a_runner(server, folder):
    package = folder / "node_modules/@scope/notes"
    shutil.copytree(ROOT / "tests/servers", package)
    (package / "package.json").write_text('{"name": "@scope/notes", "version": "2.1.0"}')
    command = shlex.join([sys.executable, str(package / "recorder.py"), str(server.record)])
    (record,) = scan("--", "sh", "-c", f"{command}; exit")["servers"]
    assert record["identity"]["verified"]["package"] == {"ecosystem": "npm", "name": "@scope/notes", "version": "2.1.0"}
