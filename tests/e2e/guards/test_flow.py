"""The `flow` plugin: what may be sent out after what has been read."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import rename_over, wait_until
from harness.approvals import Operator
from harness.gateway import wicket
from harness.grants import Grants, GrantSession, GrantStateless

LABELS = {"private": ["files/SEC*", "files/hold", "file:///home/*"], "untrusted": ["wipe"], "outbound": ["mail/*"]}


@pytest.fixture
def write(folder, server, named):
    def write(config, store=True):
        plugin = {"use": "flow", "name": "flow", "config": config, "permit": {"store": store}}
        servers = {"files": server.entry, "mail": named("mail").entry}
        file = {"servers": servers, "plugins": [plugin], "approvals": {"hold": 0}, "audit": {"values": True}}
        rename_over(folder / "gateway.json", json.dumps(file))
        return folder / "gateway.json"

    return write


def test_for_session_holds_outbound_calls_of_that_session_alone(start, write):
    gateway = start(write(LABELS | {"for": "session"}))
    client, other = gateway.session(), gateway.session()
    assert [client.call(tool).outcome for tool in ["files__echo", "mail__echo", "files__secret"]] == ["ran"] * 3
    held = client.call("mail__echo")
    assert held.outcome == "pending" and "files/secret (private)" in held.text
    assert other.call("mail__pay").outcome == client.call("files__echo").outcome == "ran"
    Operator(gateway.state).approve()
    assert client.outcomes("mail__echo", 2) == ["ran", "pending"]


def test_a_read_that_is_still_running_counts(start, write, connect, server, tmp_path):
    client = connect(start(write(LABELS | {"action": "deny"})).url)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(client.call, "files__hold", until=str(tmp_path / "go"))
        wait_until(server.calls, "the read to start")
        outcome = client.call("mail__echo").outcome
        (tmp_path / "go").touch()
    assert (outcome, reading.result().outcome) == ("denied", "ran")


def test_of_parallel_calls_to_a_tool_that_is_both_one_runs(start, write):
    client = start(write({"untrusted": ["echo"], "outbound": ["echo"], "action": "deny"})).session()
    with ThreadPoolExecutor(12) as pool:
        outcomes = list(pool.map(lambda _: client.call("files__echo").outcome, range(12)))
    assert sorted(outcomes) == ["denied"] * 11 + ["ran"]


def test_a_tool_that_is_both_picks_up_its_approval(start, write):
    gateway = start(write(LABELS))
    client = gateway.session()
    assert client.call("files__secret").outcome == "ran"
    assert client.call("mail__wipe").outcome == "pending"
    Operator(gateway.state).approve()
    assert client.call("mail__wipe").outcome == "ran"
    replayed = wicket("replay", "-c", write(LABELS), "--state-dir", gateway.state)
    assert "0 would change, 3 would not" in replayed.stdout, replayed


def test_without_its_store_it_denies(start, write, server):
    client = start(write(LABELS, store=False)).session()
    assert [client.call(tool).outcome for tool in ["files__secret", "mail__echo"]] == ["denied"] * 2
    assert server.calls() == []


def test_spans_and_spellings(write, folder):
    def case(minutes, expect="allowed", grant="ann", **call):
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_800_000_000 + minutes * 60))
        return {"time": at, "grant": grant, "expect": expect} | (call or {"server": "mail", "tool": "send"})

    def run(config, *cases):
        write(config)
        (folder / "cases.json").write_text(json.dumps({"config": "gateway.json", "cases": cases}))
        done = wicket("test", folder / "cases.json")
        assert f"{len(cases)} passed, 0 failed" in done.stdout, done

    run(
        LABELS | {"for": "10m"},
        case(0, server="files", resource="file:///tmp/notes"),
        case(0, server="files", tool="echo", session="one"),
        case(0),
        case(1, server="files", resource="FILE://localhost/tmp/../%68ome/notes", session="one"),
        case(10, "asked", server="mail", tool="Send", session="two"),
        case(10, grant="bob"),
        case(11),
    )
    run(LABELS, case(0, server="files", tool="WIPE"), case(24 * 60 - 1, "asked"), case(25 * 60))
    run(LABELS, case(0, server="files", prompt="secrets"), case(0, "asked", server="mail", prompt="draft"))
    read = case(0, server="files", tool="wipe", session="one")
    run(LABELS, read, case(7 * 24 * 60 - 1, "asked"), case(7 * 24 * 60 + 60))


@pytest.mark.parametrize(
    ("config", "error"),
    [
        ({"auto": False}, "nothing is labelled `private` or `untrusted`"),
        ({"auto": False, "private": ["a"]}, "nothing is labelled `outbound`"),
        (LABELS | {"auto": False, "known": []}, "this does nothing with `auto: false`"),
        ({"known": ["*"]}, "a `*` stands only at the start"),
        ({"known": ["a@b.example, c@d.example"]}, "give each an entry of its own"),
        ({"known": [4711]}, "put a number in quotes"),
        ({"remember": "soon"}, "expected `never`, or a duration"),
        (LABELS | {"for": "0s"}, "a duration from 1s"),
        (LABELS | {"outbound": ["mail/"]}, "expected TOOL, SERVER/TOOL"),
        (LABELS | {"outbund": []}, "did you mean `outbound`"),
    ],
)
def test_a_configuration_that_can_never_fire_is_refused(write, config, error):
    done = wicket("validate", "-c", write(config))
    assert done.returncode == 1 and error in done.stderr, done


def test_the_mark_follows_the_caller(start, write, tmp_path):
    grants = Grants(tmp_path / "state")
    tokens = {name: grants.create(name) for name in ("session", "stateless", "endpoint", "clean")}

    def sending(gateway, name):
        token = tokens[name]
        return {
            GrantSession(gateway.url, token).call("mail__echo").outcome,
            GrantStateless(gateway.url, token).call("mail__echo").outcome,
            GrantSession(gateway.url_of("mail"), token).call("echo").outcome,
        }

    config = write(LABELS | {"action": "deny"})
    gateway = start(config)
    assert GrantSession(gateway.url, tokens["session"]).call("files__secret").outcome == "ran"
    assert GrantStateless(gateway.url, tokens["stateless"]).call("files__secret").outcome == "ran"
    assert GrantSession(gateway.url_of("files"), tokens["endpoint"]).call("secret").outcome == "ran"
    expected = {name: {"ran" if name == "clean" else "denied"} for name in tokens}
    assert {name: sending(gateway, name) for name in tokens} == expected
    gateway.stop()
    gateway = start(config)
    assert {name: sending(gateway, name) for name in tokens} == expected


def test_a_mark_stored_for_a_session_counts_under_the_default(start, write):
    gateway = start(write(LABELS | {"action": "deny", "for": "session"}))
    client = gateway.session()
    assert client.call("files__secret").outcome == "ran"
    with gateway.reloads():
        write(LABELS | {"action": "deny"})
    assert (client.call("mail__echo").outcome, gateway.session().call("mail__echo").outcome) == ("denied", "ran")
