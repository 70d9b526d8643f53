"""The policies in policies/, their records, and `wicket lookup`."""

import json
import re
import tomllib

import pytest
import yaml

from harness import ROOT, Session, wicket
from harness.policies import MCP_TMUX, NAMES, POLICIES, REVIEWED, record


def lookup(*arguments):
    done = wicket("lookup", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def found(*arguments):
    return json.loads(lookup(*arguments, "--json"))["servers"]


def asks(node):
    if isinstance(node, dict) and node.get("action") == "require_approval":
        yield node
    elif isinstance(node, dict | list):
        for part in node.values() if isinstance(node, dict) else node:
            yield from asks(part)


@pytest.mark.parametrize("name", NAMES)
def test_policy_is_valid_and_each_ask_has_a_name_and_a_reason(name):
    done = wicket("validate", "-c", POLICIES / name / "policy.yaml")
    assert done.returncode == 0, done.stderr
    text = (POLICIES / name / "policy.yaml").read_text()
    assert "\ndefault: deny\n" in text and "It cannot stop:" in text
    for ask in asks(yaml.safe_load(text)):
        assert ask["name"] and len(ask["reason"].split()) >= 5, ask
        assert ask["reason"].endswith("."), "reasons are joined with a space"


@pytest.mark.parametrize("name", NAMES)
def test_cases_pass_and_exercise_every_rule(name):
    done = wicket("test", POLICIES / name / "cases.yaml")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


@pytest.mark.parametrize(
    ("name", "keys"), [("git", ["x-secret", "x-client"]), ("github", ["x-secret", "x-client", "x-obeyed"])]
)
def test_policy_knows_the_same_files_as_filesystem(name, keys):
    files, other = (yaml.safe_load((POLICIES / each / "policy.yaml").read_text()) for each in ("filesystem", name))
    assert [other[key] for key in keys] == [files[key] for key in keys]


@pytest.mark.parametrize(
    ("name", "run", "send", "typed", "interrupt"),
    [
        ("mcp-tmux", "tmux_run", "tmux_send_keys", {"text": "pytest"}, {"keys": ["C-c"]}),
        ("libtmux-mcp", "run_command", "send_keys", {"keys": "pytest"}, {"keys": "C-c"}),
    ],
)
def test_the_manual_s_list_of_commands(folder, name, run, send, typed, interrupt):
    [example] = re.findall(r"```yaml\n(extends: mcp-tmux\n.*?)```", (ROOT / "docs/ready-policies.md").read_text(), re.S)
    (folder / "policy.yaml").write_text(example.replace("mcp-tmux", name).replace("tmux_run", run))
    calls = [
        *[(run, {"command": line}, "allowed") for line in ("pytest -x", "git status && make test")],
        *[(run, {"command": line}, "asked") for line in ("pytest; id", "pytest '", "pytest \\", "make test all")],
        (send, typed | {"enter": False}, "asked"),
        (send, typed | {"enter": False, "command": "pytest"}, "asked"),
        (send, interrupt | {"enter": False}, "allowed"),
    ]
    cases = [{"tool": tool, "arguments": arguments, "expect": expect} for tool, arguments, expect in calls]
    (folder / "cases.json").write_text(json.dumps({"policy": "policy.yaml", "cases": cases}))
    done = wicket("test", folder / "cases.json")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", REVIEWED)
def test_no_recorded_tool_is_left_to_the_default(name, folder):
    tools = ["not_in_the_record", *(tool["name"] for tool in record(name)["tools"])]
    cases = [{"tool": tool, "expect": "allowed"} for tool in tools]
    (folder / "cases.json").write_text(json.dumps({"policy": str(POLICIES / name / "policy.yaml"), "cases": cases}))
    [report] = json.loads(wicket("test", "--json", folder / "cases.json").stdout)["files"]
    unlisted, *recorded = report["cases"]
    assert unlisted["actual"]["outcome"] == "denied"
    assert [case["name"] for case in recorded if case["actual"].get("rule") == unlisted["actual"]["rule"]] == []


@pytest.mark.parametrize("name", REVIEWED)
def test_record_follows_its_review(name):
    review = tomllib.loads((POLICIES / name / "review.toml").read_text())
    tools = record(name)["tools"]
    assert record(name)["package"] == review["package"]
    categories = {tool: category for category, names in review["categories"].items() for tool in names}
    assert {tool["name"]: tool["category"] for tool in tools} == categories
    assert {tool["name"]: tool["note"] for tool in tools if tool["note"]} == review.get("notes", {})
    assert set(review.get("may_show_secrets", [])) <= {tool["name"] for tool in tools if tool["severity"] != "low"}
    assert review["package"]["version"] in (POLICIES / name / "policy.yaml").read_text()


def test_binary_holds_every_record_and_policy():
    files = [{"name": name, **record(name), "policy": (POLICIES / name / "policy.yaml").read_text()} for name in NAMES]
    assert found() == files
    assert [line.split()[0] for line in lookup().splitlines()] == ["NAME", *NAMES]


@pytest.mark.parametrize("name", ["git", "GIT", "mcp-server-git", "git_reset"])
def test_policy_is_printed_alone(name):
    assert lookup(name, "--policy") == (POLICIES / "git/policy.yaml").read_text()


def test_server_is_shown_riskiest_first_with_its_policy():
    text = lookup("mcp-tmux")
    assert text.startswith("mcp-tmux, for mcp-tmux 0.3.1 (pypi)\n")
    assert re.search(r"^tmux_kill +destructive +critical", text, re.MULTILINE)
    assert text.index("tmux_kill") < text.index("tmux_rename") < text.index("tmux_version")
    assert text.endswith((POLICIES / "mcp-tmux/policy.yaml").read_text())


def test_tool_is_found_in_every_server_that_has_it():
    assert "kill-window: destructive, critical risk" in lookup("kill-window")
    assert "tmux_kill_window: destructive, critical risk" in lookup("tmux_kill_window")
    servers = {server["name"]: [tool["name"] for tool in server["tools"]] for server in found("tmux_kill")}
    assert servers == {"mcp-tmux": ["tmux_kill"], "tmux-underscores": ["tmux_kill"]}


def test_no_policy_is_picked_for_a_shared_name():
    done = wicket("lookup", "tmux-mcp", "--policy")
    assert (done.returncode, done.stdout) == (1, "")
    assert "tmux-hyphens" in done.stderr and "tmux-underscores" in done.stderr


@pytest.mark.parametrize(
    ("name", "advice"),
    [("filesytem", "`filesystem`"), ("git_comit", "`git_commit`"), ("tmux", "`libtmux-mcp`"), ("\x1b[2J", "scan")],
)
def test_unknown_name_gets_advice(name, advice):
    done = wicket("lookup", name)
    assert (done.returncode, done.stdout) == (1, "")
    assert advice in done.stderr and "\x1b" not in done.stderr


def test_mcp_tmux_policy_holds_against_the_server(tmux, start, folder):
    def connect(name, policy):
        (folder / name).write_text(policy)
        return Session(start(folder / name, "--", MCP_TMUX, env={"MCP_TMUX_CONFIG": str(folder / "tmux.toml")}).url)

    def windows():
        return tmux("list-windows", "-t", "work", "-F", "#{window_name}").split()

    agent = connect("policy.yaml", lookup("mcp-tmux", "--policy"))
    assert set(agent.tools()) == {tool["name"] for tool in record("mcp-tmux")["tools"]} - {"tmux_command"}
    assert "precious" in agent.call("tmux_query", target_pane="work", format="#{window_name}").text
    assert not agent.call("tmux_capture_pane", target_pane="work", start=-5).result.get("isError")
    assert agent.call("tmux_new_window", session="work", name="build").outcome == "ran"

    second_command = {"target_pane": "work;", "format": "new-window"}
    assert agent.call("tmux_query", **second_command).outcome == "denied"
    assert agent.call("tmux_new_window", session="work", name="#(true)").outcome == "denied"
    assert agent.call("tmux_command", args=["kill-window", "-t", "work:precious"]).outcome == "denied"
    assert agent.call("tmux_kill", kind="server").outcome == "denied"
    assert windows() == ["precious", "build"]

    # Without the policy, that query does change something.
    connect("open.yaml", "default: allow").call("tmux_query", **second_command)
    assert len(windows()) == 3
