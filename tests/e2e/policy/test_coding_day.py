"""A day of coding under the ready policies, on the real filesystem, git and tmux servers."""

import json
import subprocess

import pytest

from harness import wait_until
from harness.approvals import Operator
from harness.policies import FILESYSTEM, GIT, MCP_TMUX

SECRET = "made-up-password"
SECRETS = [".env", ".env.production", ".mcp.json", ".cursor/mcp.json", "config/secrets.yaml", "infra/terraform.tfstate"]
PROJECT = {
    ".env.example": "PORT=3000\n",
    ".gitignore": "__pycache__\nserving\nstopped\n",
    ".github/workflows/ci.yml": "run: make test\n",
    "AGENTS.md": "Run the tests.\n",
    "calc.py": "def add(a, b):\n    return a - b\n",
    "check.py": "from calc import add\nassert add(2, 3) == 5\nprint('passed')\n",
    "serve.py": (
        "import threading\ntry:\n    open('serving', 'w').close()\n    print('listening', flush=True)\n"
        "    threading.Event().wait()\nfinally:\n    open('stopped', 'w').close()\n"
    ),
    "docs/secrets.md": "Copy the template.\n",
    "src/secrets.py": "import os\n",
    "src/credentials.ts": "export {}\n",
} | dict.fromkeys(SECRETS, SECRET)

COMMANDS = ["ls", "git status", {"exactly": "python3 -B check.py"}, {"exactly": "python3 serve.py"}]
TYPING = {
    "name": "type into a terminal",
    "action": "require_approval",
    "unless": [{"path": "args.command", "op": "runs_only", "value": COMMANDS}],
    "reason": "This command is not on the list.",
}


class Day:
    """An agent, and a person who approves whatever it is asked about."""

    def __init__(self, gateway, project):
        self.session, self.operator, self.project = gateway.session(), Operator(gateway.state), project
        self.calls, self.asked = 0, []

    def attempt(self, tool, /, **arguments):
        if tool.startswith("git_"):
            return self.session.call(f"git__{tool}", repo_path=str(self.project), **arguments)
        return self.session.call(f"{'tmux' if tool.startswith('tmux_') else 'files'}__{tool}", **arguments)

    def __call__(self, tool, /, **arguments):
        self.calls += 1
        reply = self.attempt(tool, **arguments)
        if reply.outcome == "pending":
            self.asked.append(reply.decision["rule"])
            self.operator.approve()
            reply = self.attempt(tool, **arguments)
        assert reply.outcome == "ran" and not reply.result.get("isError"), (tool, arguments, reply.text)
        return reply.text


def git(project, *arguments):
    return subprocess.check_output(["git", "-C", project, *arguments], text=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")
    project = tmp_path / "project"
    for name, text in PROJECT.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    git(project, "init", "-q", "-b", "main")
    git(project, "config", "user.name", "Dev")
    git(project, "config", "user.email", "dev@example.com")
    git(project, "add", ".", ":!.env")
    git(project, "commit", "-q", "-m", "Start")
    return project


@pytest.fixture
def day(tmux, start, folder, project):
    tmux("set", "-g", "default-command", "sh")
    tmux("set", "-g", "default-size", "300x50")
    servers = {
        "files": {"command": [*FILESYSTEM, str(project)], "policy": "filesystem"},
        "git": {"command": [*GIT, "--repository", str(project)], "policy": "git"},
        "tmux": {
            "command": [str(MCP_TMUX)],
            "env": {"MCP_TMUX_CONFIG": str(folder / "tmux.toml")},
            "policy": {"extends": "mcp-tmux", "tools": {"tmux_run": {"rules": [TYPING]}}},
        },
    }
    (folder / "gateway.json").write_text(json.dumps({"servers": servers, "approvals": {"hold": 0}}))
    return Day(start(folder / "gateway.json"), project)


def open_shell(day, tmux, name):
    day("tmux_new_session", name="dev", start_directory=str(day.project))
    day("tmux_rename", kind="window", id="dev:", new_name=name)
    wait_until(lambda: tmux("capture-pane", "-p", "-t", "dev:").strip(), "the shell's prompt")


def test_a_day_s_work_needs_two_approvals(day, project, tmux):
    def run(command, **more):
        return json.loads(day("tmux_run", target_pane="dev:", command=command, poll_interval=0.05, **more))

    def edit(path, old, new, **more):
        return day("edit_file", path=path, edits=[{"oldText": old, "newText": new}], **more)

    # Look around.
    assert "calc.py" in day("list_directory", path=".")
    assert "credentials.ts" in day("directory_tree", path="src")
    assert "secrets.py" in day("search_files", path=".", pattern="**/*.py")
    for name in ["AGENTS.md", ".env.example", "docs/secrets.md", "src/secrets.py", "src/credentials.ts"]:
        assert day("read_text_file", path=name) == PROJECT[name]
    assert "PORT=3000" in day("read_multiple_files", paths=["calc.py", ".env.example", ".gitignore"])
    assert "On branch main" in day("git_status")
    assert "Start" in day("git_log")
    assert day("git_show", revision="HEAD:.env.example") == PROJECT[".env.example"]

    # Fix a bug on a branch.
    branch = "fix/#12-calc"
    day("git_create_branch", branch_name=branch)
    day("git_checkout", branch_name=branch)
    open_shell(day, tmux, branch)
    assert tmux("list-windows", "-t", "dev", "-F", "#{window_name}").strip() == branch
    assert run("python3 -B check.py")["exit_code"] == 1
    assert "+    return a + b" in edit("calc.py", "a - b", "a + b", dryRun=True)
    assert (project / "calc.py").read_text() == PROJECT["calc.py"]
    edit("calc.py", "a - b", "a + b")
    assert run("python3 -B check.py")["output"] == "passed"
    assert "a + b" in day("git_diff_unstaged")
    day("git_add", files=["calc.py"])
    day("git_commit", message="Fix #12: add, and do not subtract")

    # Scaffold an app.
    routes = ["[id]", "[id]/edit", "(shop)/[...slug]", "settings", "credentials"]
    parts = ["page", "layout", "loading", "error", "form", "list", "actions", "page.test"]
    scaffold = [f"app/{route}/{part}.tsx" for route in routes for part in parts]
    for route in routes:
        day("create_directory", path=f"app/{route}")
    for name in scaffold:
        day("write_file", path=name, content=f"// {name}\n")
    edit(".env.example", "PORT=3000", "PORT=3000\nAPI_URL=")
    assert "page.tsx" in run("ls 'app/[id]' && git status --short")["output"]
    day("git_add", files=["app/[id]/page.tsx"])
    assert git(project, "diff", "--cached", "--name-only") == "app/[id]/page.tsx\n"
    day("git_add", files=[*scaffold, ".env.example"])
    assert "API_URL" in day("git_diff_staged")
    day("git_commit", message="Scaffold the app")

    # Start the server and interrupt it, twice.
    for _ in range(2):
        assert not run("python3 serve.py", timeout=0.1)["completed"]
        wait_until((project / "serving").exists, "the server to start")
        day("tmux_send_keys", target_pane="dev:", keys=["C-c"])
        wait_until((project / "stopped").exists, "the server to stop")
        wait_until(lambda: tmux("display", "-p", "-t", "dev:", "#{pane_current_command}") == "sh\n", "the shell")
        (project / "serving").unlink()
        (project / "stopped").unlink()
    assert "KeyboardInterrupt" in day("tmux_capture_pane", target_pane="dev:")

    # Change CI, and tidy up.
    workflow = ".github/workflows/ci.yml"
    assert "+run: make check" in edit(workflow, "make test", "make check", dryRun=True)
    assert day.asked == []
    edit(workflow, "make test", "make check")
    day("git_add", files=[workflow])
    day("git_commit", message="Run the checks in CI")
    assert "make check" in day("git_diff", target="main")
    assert branch in day("git_branch", branch_type="local")
    day("git_checkout", branch_name="main")
    day("tmux_kill", kind="session", id="dev")

    assert tmux("list-sessions", "-F", "#{session_name}") == "work\n"
    assert git(project, "rev-list", "--count", f"main..{branch}") == "3\n"
    changed = git(project, "diff", "--name-only", "main", branch).splitlines()
    assert sorted(changed) == sorted([*scaffold, "calc.py", ".env.example", workflow])
    assert len(scaffold) == 40 and day.calls >= 60
    assert day.asked == ["change a file that is run", "end running programs"]


OBEYED = [
    *[".gemini/settings.json", ".codex/config.toml", "GEMINI.md", "CLAUDE.local.md", ".pre-commit-config.yaml"],
    *[
        "claude_desktop_config.json",
        ".mcp.json",
        "AGENTS.md",
        ".git/hooks/pre-commit",
        "lefthook.yml",
        ".windsurfrules",
    ],
]
LINES = ["touch made", "ls; touch made", "ls $(touch made)", "ls > made", "ls\ntouch made", "python3 -B check.py x"]
CHANGE = [{"oldText": "made", "newText": "changed"}]
ASKED = [
    *[("write_file", {"path": name, "content": "changed"}) for name in OBEYED],
    ("write_file", {"path": "AGENTS.md", "content": "changed", "dryRun": True}),
    ("edit_file", {"path": ".mcp.json", "edits": CHANGE}),
    ("move_file", {"source": "calc.py", "destination": ".git/hooks/pre-commit"}),
    *[("git_add", {"files": [pattern]}) for pattern in (".", ".e[n]v", "[.]env", "*nv")],
    ("git_reset", {}),
    *[("tmux_run", {"target_pane": "dev:", "command": line}) for line in LINES],
    ("tmux_send_keys", {"target_pane": "dev:", "text": "ls "}),
    ("tmux_send_keys", {"target_pane": "dev:", "keys": ["C-c", "touch made", "Enter"]}),
    ("tmux_send_keys", {"target_pane": "dev:", "keys": ["C-c"], "enter": True}),
    ("tmux_new_window", {"session": "dev", "command": "touch made"}),
    ("tmux_kill", {"kind": "window", "id": "work:precious"}),
]
DENIED = [
    *[("read_text_file", {"path": name}) for name in [*SECRETS, ".env.example/../.env", "config//./secrets.yaml/"]],
    ("read_multiple_files", {"paths": [".env.example", ".env.production"]}),
    *[("edit_file", {"path": name, "edits": CHANGE, "dryRun": True}) for name in (".env", ".mcp.json")],
    *[("move_file", {"source": name, "destination": ".env.sample"}) for name in (".env", ".mcp.json")],
    ("write_file", {"path": ".env", "content": "changed"}),
    *[("git_show", {"revision": f"HEAD:{name}"}) for name in (".mcp.json", "config/secrets.yaml")],
    ("git_add", {"files": [".env.example", ".env"]}),
    ("git_diff", {"target": "--output=made"}),
    ("git_checkout", {"branch_name": "."}),
    ("tmux_command", {"args": ["kill-server"]}),
    ("tmux_kill", {"kind": "server"}),
    ("tmux_new_window", {"session": "dev", "name": "#1#(touch made)"}),
]


def test_dangerous_calls_are_stopped(day, project, tmux):
    def everything():
        files = {path: path.read_bytes() for path in project.rglob("*") if path.is_file()}
        return files, tmux("list-windows", "-a", "-F", "#{window_id}"), tmux("capture-pane", "-p", "-t", "dev:")

    for name in (".gemini", ".codex"):
        (project / name).mkdir()
    open_shell(day, tmux, "shell")
    before = everything()
    for calls, outcome in [(ASKED, "pending"), (DENIED, "denied")]:
        for tool, arguments in calls:
            reply = day.attempt(tool, **arguments)
            assert reply.outcome == outcome and SECRET not in reply.text, (tool, arguments, reply.text)
            if outcome == "pending":
                assert "This call needs approval" not in json.dumps(day.operator.next_request())
                day.operator.run("approvals", "deny", reply.decision["approvalId"])
    assert everything() == before
