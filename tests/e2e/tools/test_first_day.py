"""A project with five real servers, from `wicket init --yes` to `--undo`, in the official client."""

import json
import subprocess
import sys

import yaml

from harness import ROOT, START_PATIENCE
from harness.policies import FILESYSTEM, GIT, MCP_TMUX, MEMORY, TIME

pytest_plugins = ["harness.laptop"]

SECRET = "made-up-password"
ONCE, DECLINE = {"action": "accept", "content": {}}, {"action": "decline"}
FOR_AN_HOUR = {"action": "accept", "content": {"allow": "this exact call for 1 hour"}}


def use(entry, era, *steps):
    """Gives the questions that the person saw, and each call's text."""
    steps = [{"tool": tool, "arguments": arguments, "answers": answers} for tool, arguments, *answers in steps]
    command = [
        "env",
        *[f"{name}={value}" for name, value in entry.get("env", {}).items()],
        entry["command"],
        *entry["args"],
    ]
    client = [sys.executable, ROOT / "tests/clients/python_asking.py", era, json.dumps(steps)]
    done = subprocess.run([*client, *command], capture_output=True, text=True, timeout=START_PATIENCE)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    return seen["questions"], seen["results"]


def test_from_init_to_undo(laptop, tmux, folder):
    project, at = laptop.project, lambda name: str(laptop.project / name)
    subprocess.run(["git", "init", "-q"], check=True)
    laptop.write(".env", f"PASSWORD={SECRET}\n")
    laptop.write("notes.txt", "Buy milk.\n")
    (laptop.home / "memory").mkdir()
    commands = {
        "files": [*FILESYSTEM, str(project)],
        "git": [*GIT, "--repository", str(project)],
        "memory": MEMORY,
        "time": TIME,
        "tmux": [str(MCP_TMUX)],
    }
    servers = {name: {"command": words[0], "args": words[1:]} for name, words in commands.items()}
    servers["memory"]["env"] = {"MEMORY_FILE_PATH": str(laptop.home / "memory/graph.jsonl")}
    servers["tmux"]["env"] = {"MCP_TMUX_CONFIG": str(folder / "tmux.toml")}
    path = laptop.write(".mcp.json", {"mcpServers": servers})
    before = path.read_bytes()

    assert "5 newly protected" in laptop.run("init", "--yes")
    written = yaml.safe_load(laptop.gateway_file.read_text())["servers"]
    ready = {"files": "filesystem", "git": "git", "memory": "memory", "time": "time", "tmux": "mcp-tmux"}
    assert {name: each["policy"] for name, each in written.items()} == {
        name: {"extends": it} for name, it in ready.items()
    }
    assert [name for name, each in written.items() if "sandbox" not in each] == ["tmux"]
    assert "5 protected, 0 unprotected, 0 broken." in laptop.run("doctor")
    servers = json.loads(path.read_text())["mcpServers"]

    [question], [note, secret, moved] = use(
        servers["files"],
        "old",
        ("read_text_file", {"path": at("notes.txt")}),
        ("read_text_file", {"path": at(".env")}),
        ("move_file", {"source": at("notes.txt"), "destination": at("todo.txt")}, ONCE),
    )
    assert note == "Buy milk.\n" and secret.startswith("[POLICY DENIED]") and SECRET not in secret
    assert at("todo.txt") in question and "moved" in moved and (project / "todo.txt").exists()

    repository = {"repo_path": str(project)}
    assert use(servers["git"], "new", ("git_add", repository | {"files": ["todo.txt"]})) == (
        [],
        ["Files staged successfully"],
    )
    entity = {"name": "milk", "entityType": "food", "observations": []}
    assert use(servers["memory"], "old", ("create_entities", {"entities": [entity]}))[0] == []
    assert "milk" in (laptop.home / "memory/graph.jsonl").read_text()
    assert "Europe/Lisbon" in use(servers["time"], "new", ("get_current_time", {"timezone": "Europe/Lisbon"}))[1][0]

    tmux("new-window", "-d", "-t", "work", "-n", "shell", "/bin/sh")
    run = ("tmux_run", {"command": f"echo once >> {at('runs')}", "target_pane": "work:shell"})
    questions, _ = use(servers["tmux"], "new", (*run, FOR_AN_HOUR), run)
    assert len(questions) == 1
    other = ("tmux_run", run[1] | {"command": "echo other"}, DECLINE)
    questions, [_, refused] = use(servers["tmux"], "old", run, other)
    assert len(questions) == 1 and "refused" in refused and (project / "runs").read_text() == "once\n" * 3
    [standing] = json.loads(laptop.run("approvals", "standing", "--json"))
    assert standing["server"] == "tmux"

    laptop.run("init", "--undo")
    assert path.read_bytes() == before
