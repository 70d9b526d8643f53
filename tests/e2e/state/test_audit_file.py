"""`--audit-file`: the audit as JSON lines, for a collector."""

import json
import stat

import pytest

from harness import rename_over, wait_until, wicket
from harness.approvals import Operator
from harness.audit import audit, lines

pytest_plugins = ["harness.console"]

ONCE = {"name": "pace", "rate_limit": {"max": 1, "window": 600, "scope": "server"}}
RULES = {"echo": ONCE, "reply": ONCE, "wipe": {"action": "deny"}, "pay": {"action": "require_approval"}}
POLICY = {"tools": {tool: {"rules": [rule]} for tool, rule in RULES.items()}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "collected.jsonl"


def test_the_file_has_the_rows_that_the_store_has(start, folder, server, path):
    server.listen()
    shadow = {"use": "rules", "name": "next", "mode": "shadow", "config": {"tools": {"log": {"rules": [ONCE]}}}}
    entry = server.entry | {"policy": POLICY, "plugins": [shadow]}
    config = {"servers": {"shop": entry}, "approvals": {"hold": 0}, "audit": {"values": True}}
    rename_over(folder / "gateway.json", json.dumps(config))
    gateway = start(folder / "gateway.json", "--audit-file", path)
    client = gateway.session()
    assert client.call("echo", text="one\nline\u2028\u202e").outcome == "ran"
    assert [client.call(tool).outcome for tool in ["echo", "wipe", "pay"]] == ["limited", "denied", "pending"]
    Operator(gateway.state).approve()
    assert [client.call(tool).outcome for tool in ["pay", "log", "log"]] == ["ran"] * 3
    server.stop()
    assert client.call("reply").error
    with gateway.reloads():
        rename_over(gateway.config, json.dumps(config | {"audit": {}}))
    gateway.stop()

    stored = [row | {"id": None, "stored": True} for row in audit(gateway.state) if row["kind"] != "approval"]
    written = lines(path)
    assert written[:-1] == stored[:-1]
    assert written[-1] | {"time": None} == stored[-1] | {"time": None}
    assert (written[-1]["kind"], written[-2]["refunded"]) == ("reload", True)
    assert written[-3]["verdicts"][-1]["verdict"] == "limit"
    assert path.read_bytes().isascii() and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_what_the_console_does_is_in_the_file(start_console, folder, server, path):
    entry = server.entry | {"policy": POLICY}
    rename_over(folder / "gateway.json", json.dumps({"servers": {"shop": entry}, "approvals": {"hold": 0}}))
    console = start_console(folder / "gateway.json", "--audit-file", path)
    api, approval = console.api(), console.gateway.session().call("pay").decision["approvalId"]
    api.post(f"approvals/{approval}/deny", reason="no")
    api.post("grants", name="ci")
    for action in ["rotate", "revoke", "revoke"]:
        api.post(f"grants/ci/{action}")
    console.gateway.stop()
    stored = [row for row in audit(console.gateway.state) if row["kind"] != "admin"]
    same = {"id": None, "time": None, "stored": True}
    assert len(stored) == 5 and [row | same for row in lines(path)] == [row | same for row in stored]


def test_it_appends_and_survives_rotation(serve, path):
    path.write_text('{"name": "earlier"}\n')
    client = serve("default: allow", "--audit-file", path).stateless()

    def call_and_see(tool, *earlier):
        client.call(tool)
        wait_until(lambda: [row["name"] for row in lines(path)] == [*earlier, tool], f"the line of {tool}")

    call_and_see("echo", "earlier")
    rotated = path.rename(path.with_suffix(".1"))
    call_and_see("pay")
    assert len(lines(rotated)) == 2 and stat.S_IMODE(path.stat().st_mode) == 0o600
    path.write_text("")
    call_and_see("wipe")
    rename_over(path, "")
    call_and_see("secret")


def test_a_file_that_fails_stops_no_call_and_gets_its_lines_later(serve, path):
    gateway = serve("default: allow", "--audit-file", path)
    path.unlink()
    path.mkdir()
    with gateway.logs("the audit file cannot be written"):
        assert gateway.stateless().call("echo").outcome == "ran"
    assert gateway.stateless().call("wipe").outcome == "ran"
    with gateway.logs("lost=0"):
        path.rmdir()
    assert gateway.stateless().call("pay").outcome == "ran"
    gateway.stop()
    assert [row["name"] for row in lines(path)] == ["echo", "wipe", "pay"]


def test_a_dash_is_standard_output(serve):
    gateway = serve("default: allow", "--audit-file", "-")
    gateway.stateless().call("echo")
    assert json.loads(gateway.wait_for('"stored"'))["result"] == "ok"


def test_a_file_that_cannot_serve_stops_the_start(folder, server, tmp_path):
    (folder / "policy.yaml").write_text("default: allow")
    common = ["-c", folder / "policy.yaml", "--state-dir", tmp_path / "state", "--audit-file"]
    for arguments, words in [
        (["serve", "--port", "0", *common, tmp_path / "missing/audit.jsonl"], "missing/audit.jsonl"),
        ([*common, "-"], "standard output"),
        ([*common, "/dev/stdout"], "standard output"),
    ]:
        done = wicket(*arguments, *server.flags)
        assert done.returncode != 0 and words in done.stderr, done
