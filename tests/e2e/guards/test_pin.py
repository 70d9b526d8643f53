"""The `pin` plugin and `wicket pin`: a tool that is new or changed waits for the operator."""

import json
import os
import pty
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import WICKET, Session, rename_over
from harness.audit import audit, output
from harness.gateway import ROOT, wicket


def tool(name, description="Plain"):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}}


class Scene:
    """A gateway with one `pin` for two servers. The tests change `one`; `two` always has `a`."""

    def __init__(self, start, folder):
        self.list, self.config = folder.parent / "one.json", folder / "gateway.json"
        self.offer(tool("a"), tool("b"))
        (folder.parent / "two.json").write_text(json.dumps([tool("a", "Other")]))
        program = [sys.executable, "-S", str(ROOT / "tests/servers/listing.py")]
        servers = {name: {"command": [*program, str(folder.parent / f"{name}.json")]} for name in ["one", "two"]}
        # How long thousands of tools take is no part of these tests.
        plugin = {"use": "pin", "limits": {"time": "10s"}}
        rename_over(self.config, json.dumps({"servers": servers, "plugins": [plugin]}))
        self.gateway = start(self.config)
        self.state = self.gateway.state

    def offer(self, *tools):
        rename_over(self.list, json.dumps(tools))

    def client(self, server="one"):
        return Session(self.gateway.url_of(server))

    def pin(self, *arguments):
        return wicket("pin", *arguments, "--state-dir", self.state)

    def states(self):
        return {it["tool"]: it["state"] for it in json.loads(output(self.state, "pin", "list", "one", "--json"))}


@pytest.fixture
def scene(start, folder):
    return Scene(start, folder)


def runs(client, *names):
    return [name for name in names if "_meta" not in client.call(name).json.get("result", {"_meta": None})]


def test_clients_are_told_to_list_a_tool_that_is_accepted(scene, connect):
    client = connect(scene.gateway.url_of("one"))
    assert client.tools() == ["a", "b"]
    scene.offer(tool("a"), tool("b"), tool("c"))
    assert client.tools() == ["a", "b"]
    with client.follow() as events:
        assert scene.pin("accept", "one", "c").returncode == 0
        assert next(events)["method"] == "notifications/tools/list_changed"
    assert client.tools() == ["a", "b", "c"]


def test_a_change_is_held_until_accepted_and_replays_alike(scene):
    assert runs(scene.client(), "a", "A", "unlisted") == ["a"]
    assert scene.states() == {"a": "pinned", "b": "pinned"}
    scene.offer(tool("a"), tool("b", "Plain\u200b\x1b[2J"), tool("c"))
    client = scene.client()
    assert runs(client, "a", "b", "c") == client.tools() == ["a"]
    assert runs(scene.client("two"), "a") == ["a"]
    assert scene.states() == {"a": "pinned", "b": "changed", "c": "new"}
    assert "--all" in scene.pin("accept").stderr
    assert "no held definition" in scene.pin("accept", "one", "b", "--digest", "0" * 64).stderr
    assert "no server" in scene.pin("accept", "three").stderr

    shown = scene.pin("accept", "one", "b").stdout
    assert '-   "description": "Plain",\n+   "description": "Plain\\u{200b}\\u001b[2J",\n' in shown
    assert runs(client, "a", "b", "c") == ["a", "b"]
    [event] = audit(scene.state, "--kind", "pin", "--outcome", "accepted")
    assert (event["server"], event["name"]) == ("one", "b") and json.loads(event["detail"])["digest"] in shown
    scene.offer(tool("a"), tool("b"))
    assert runs(scene.client(), "a", "b") == ["a"]

    scene.gateway.stop()
    assert [it["tool"] for it in json.loads(scene.pin("accept", "--all", "--json").stdout)] == ["b", "c"]
    assert set(scene.states().values()) == {"pinned"}
    replayed = wicket("replay", "-c", scene.config, "--state-dir", scene.state)
    assert "0 would change, 12 would not" in replayed.stdout, replayed


def test_only_meaning_counts_and_changing_back_is_fine(scene):
    client = scene.client()
    for text, shown in [
        ('{"name":"a","x":[{"p":"é/\\n\\"","q":[]},{},1],"n":9007199254740992}', ["a"]),
        ('{ "n" : 9007199254740992 , "\\u0078":[ {"q":[ ],"p":"\\u00e9\\/\\u000a\\""}, { }, 1 ],"name":"a" }', ["a"]),
        ('{"name":"a","x":[{"p":"é/\\n\\"","q":[]},1,{}],"n":9007199254740992}', []),
        ('{"name":"a","x":[{"p":"é/\\n\\"","q":[]},{},1],"n":9007199254740993}', []),
        ('{"name":"a","x":[{"p":"no","p":"é/\\n\\"","q":[]},{},1],"n":9007199254740992}', []),
        ('{"name":"a","x":[{"p":"é/\\n\\"","q":[]},{},1],"n":9007199254740992}', ["a"]),
    ]:
        rename_over(scene.list, f"[{text}]")
        assert client.tools() == shown, text
    assert scene.states() == {"a": "reverted"}
    assert '"no"' in scene.pin("list").stdout
    assert scene.pin("accept", "--all").stdout == "No tool is held.\n"


def test_first_sights_at_once_agree(scene):
    scene.offer(*[tool(f"t{n}") for n in range(100)])
    with ThreadPoolExecutor(8) as pool:
        clients = list(pool.map(lambda _: scene.client(), range(8)))
        assert all(pool.map(lambda n: runs(clients[n], f"t{n}"), range(8)))
    assert list(scene.states().values()) == ["pinned"] * 100


def test_a_list_too_long_for_one_hook_is_never_completed_from_another(scene):
    names = [f"{n:0120}" for n in range(4000)]
    scene.offer(*map(tool, names))
    assert runs(scene.client(), names[0])
    pinned = scene.states()
    assert 1000 < len(pinned) < len(names)
    left = next(name for name in names if name not in pinned)
    scene.offer(*[tool(name, "Changed" if name == left else "Plain") for name in names])
    assert runs(scene.client(), names[0], left) == [names[0]]
    scene.offer(*map(tool, names))
    assert runs(scene.client(), left)
    assert scene.states() == dict.fromkeys(names, "pinned") | {left: "reverted"}


def test_what_is_held_stays_bounded(scene):
    client = scene.client()
    client.tools()
    for turn in range(2):
        scene.offer(*[tool(f"t{turn}-{n}", "x" * 40_000) for n in range(50)])
        assert client.tools() == []
    with sqlite3.connect(scene.state / "state.db") as db:
        [(keys, largest)] = db.execute("SELECT count(*), max(length(value)) FROM keys WHERE key GLOB 'pin/held/*'")
    assert 0 < keys <= 64 and largest <= 64 << 10


def test_a_definition_too_large_to_show_needs_its_digest(scene):
    client = scene.client()
    client.tools()
    scene.offer(tool("a", "x" * 70_000))
    assert client.tools() == []
    assert "too large to show" in scene.pin("accept", "--all").stderr
    [held] = json.loads(scene.pin("list", "one", "a", "--json").stdout)
    assert scene.pin("accept", "--digest", held["held"]["digest"]).returncode == 0
    assert client.tools() == ["a"]


@pytest.mark.parametrize(("answer", "shown"), [(b"y\n", ["a"]), (b"\n", [])])
def test_at_a_terminal_it_asks_and_accepts_only_what_it_showed(scene, answer, shown):
    client = scene.client()
    client.tools()
    scene.offer(tool("a", "Second"))
    client.tools()
    keyboard, terminal = pty.openpty()
    command = [WICKET, "pin", "accept", "--state-dir", scene.state]
    with subprocess.Popen(command, stdin=terminal, stderr=subprocess.PIPE, text=True) as asking:
        assert any("Second" in line for line in asking.stderr)
        scene.offer(tool("a", "Third"))
        client.tools()
        os.write(keyboard, answer)
        asking.wait()
    os.close(keyboard)
    os.close(terminal)
    assert client.tools() == []
    scene.offer(tool("a", "Second"))
    assert client.tools() == shown


def test_only_a_plugin_that_reads_the_catalog_imports_it():
    def imports(plugin):
        return json.loads(wicket("plugin", "inspect", plugin, "--json").stdout)["imports"]

    assert "wicket:policy/catalog@0.1.1" in set(imports("pin")) - set(imports("rules"))
