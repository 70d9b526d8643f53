"""Each ready policy in front of the server that it was written for."""

import json
import os
import re
import shutil
import subprocess
import tomllib

import pytest

from harness import ROOT, wicket
from harness.approvals import Operator
from harness.backends import installed
from harness.policies import POLICIES, REVIEWED, record
from harness.scan import scan

pytest_plugins = ["harness.backends"]
pytestmark = pytest.mark.real_servers

REVIEWS = {name: tomllib.loads((POLICIES / name / "review.toml").read_text()) for name in REVIEWED}
# No registry has these servers.
NOT_RUN = [name for name, review in REVIEWS.items() if "command" not in review]
# What a policy covers on purpose, though the server under test does not list it.
ABSENT = {
    # For other servers of the family.
    "tmux-underscores": {
        *("tmux_capture_pane", "tmux_kill_session", "tmux_kill_window", "tmux_kill_pane"),
        *("args.window", "args.pane", "args.enter"),
    },
    # For clusters that do not come from a kubeconfig.
    "kubernetes": {"targets_list"},
}


def mistakes(*arguments):
    """The tools and arguments that the policy names and the server lacks. Any other mistake is given whole."""
    done = wicket("validate", *arguments)
    errors = re.findall(r"^error: (.*)", done.stderr, re.MULTILINE)
    assert done.returncode == bool(errors), done.stderr
    return {re.sub(r"^(?:no tool of \S+ matches|.* has(?: no)?) `(.*?)`.*", r"\1", error) for error in errors}


@pytest.fixture
def behind(start, folder, tmp_path):
    """Holds a policy against its server's tools, then gives a client of a gateway that has the two."""

    def behind(name, *arguments, **env):
        review = REVIEWS[name]
        package, program = review["package"], review["command"][0]
        programs = "node_modules/.bin" if package["registry"] == "npm" else f"{package['name']}/bin"
        (home := tmp_path / "home").mkdir(exist_ok=True)
        path = f"{ROOT / '.node/bin'}{os.pathsep}{os.environ['PATH']}"
        server = {
            "command": [installed(f"{programs}/{program}"), *map(str, arguments)],
            "cwd": str(home),
            "env": {"HOME": str(home), "PATH": path, **review.get("env", {}), **env},
            # As a file, since `validate` does not check the rules of a policy that is given by name.
            "policy": str(POLICIES / name / "policy.yaml"),
        }
        config = folder / "gateway.json"
        config.write_text(json.dumps({"approvals": {"hold": 0}, "servers": {name: server}}))
        absent = ABSENT.get(name, set())
        assert mistakes("-c", config, "--live") == absent

        # test_ready_policies.py shows that the policy lists or hides every tool of the record.
        listed = {tool["name"] for tool in scan("-c", config)["tools"]}
        assert listed == {tool["name"] for tool in record(name)["tools"]} - absent
        return start(config).session()

    return behind


@pytest.fixture
def approve(tmp_path):
    return lambda held: Operator(tmp_path / "state").run("approvals", "approve", held.decision["approvalId"])


def worked(reply):
    assert reply.outcome == "ran" and not reply.result.get("isError"), reply.result
    return reply.text


def test_every_server_has_a_test():
    assert [
        name for name in REVIEWED if name not in NOT_RUN and f"test_{name.replace('-', '_')}" not in globals()
    ] == []


@pytest.mark.parametrize("name", NOT_RUN)
def test_policy_fits_the_reviewed_parameters(name, folder):
    tools = [
        {"name": tool, "inputSchema": {"type": "object", "properties": {key: {} for key in parameters}}}
        for tool, parameters in REVIEWS[name]["by_name"].items()
    ]
    (folder / "tools.json").write_text(json.dumps({"tools": tools}))
    assert mistakes("-c", POLICIES / name / "policy.yaml", "--tools", folder / "tools.json") == set()


def test_filesystem(behind, tmp_path):
    (work := tmp_path / "work").mkdir()
    (work / ".env").write_text("KEY=1")
    agent = behind("filesystem", work)
    worked(agent.call("write_file", path=str(work / "notes.md"), content="milk"))
    assert (work / "notes.md").read_text() == "milk"
    assert agent.call("read_text_file", path=str(work / ".env")).outcome == "denied"


def test_git(behind, tmp_path):
    def git(*arguments):
        return subprocess.check_output(["git", "-C", work, *arguments], text=True)

    (work := tmp_path / "work").mkdir()
    git("init", "--quiet")
    for name in ("notes.md", ".env"):
        (work / name).write_text("milk")
    agent = behind("git", "--repository", work)
    worked(agent.call("git_add", repo_path=str(work), files=["notes.md"]))
    assert agent.call("git_add", repo_path=str(work), files=[".env"]).outcome == "denied"
    assert git("ls-files").split() == ["notes.md"]


def test_memory(behind, tmp_path):
    agent = behind("memory", MEMORY_FILE_PATH=str(tmp_path / "memory.jsonl"))
    worked(agent.call("create_entities", entities=[{"name": "Ada", "entityType": "person", "observations": []}]))
    assert agent.call("delete_entities", entityNames=["Ada"]).outcome == "pending"
    assert "Ada" in (tmp_path / "memory.jsonl").read_text()


def test_time(behind):
    agent = behind("time")
    assert "T21:00" in worked(agent.call("convert_time", source_timezone="UTC", time="12:00", target_timezone="Japan"))
    assert agent.call("get_current_time", timezone="../UTC").outcome == "denied"


def test_sqlite(behind):
    agent = behind("sqlite", "--db-path", "scratch.db")
    worked(agent.call("create_table", query="CREATE TABLE notes (body)"))
    worked(agent.call("write_query", query="INSERT INTO notes VALUES ('milk')"))
    assert agent.call("write_query", query="DELETE FROM notes").outcome == "pending"
    assert "milk" in worked(agent.call("read_query", query="SELECT * FROM notes"))


def test_fetch(behind, site):
    # With its own check off, the server looks up no name, and only the policy keeps it from an address.
    agent = behind("fetch", "--proxy-url", site.url, "--allow-private-ips", "--ignore-robots-txt")
    assert "Opening hours" in worked(agent.call("fetch", url="http://shop.example/hours", raw=True))
    assert agent.call("fetch", url=f"{site.url}/inside", raw=True).outcome == "denied"
    assert site.requests == ["http://shop.example/hours"]


def test_playwright(behind, site):
    chromium = shutil.which("chromium")
    assert chromium, "chromium is missing: run `scripts/setup e2e`"
    flags = ["--headless", "--isolated", "--executable-path", chromium, "--proxy-server", site.url]
    agent = behind("playwright", *flags, *(["--no-sandbox"] if os.geteuid() == 0 else []))
    assert "Opening hours" in worked(agent.call("browser_navigate", url="http://shop.example/hours"))
    assert agent.call("browser_navigate", url=f"{site.url}/inside").outcome == "denied"
    assert [url for url in site.requests if "inside" in url] == []


@pytest.fixture
def windows(tmux):
    return lambda: tmux("list-windows", "-t", "work", "-F", "#{window_name}").split()


@pytest.fixture
def inside_tmux(tmux):
    """The variable by which a tmux command finds the private server."""
    return {"TMUX": tmux("display-message", "-p", "#{socket_path},#{pid},0").strip()}


def test_mcp_tmux(behind, windows, folder):
    agent = behind("mcp-tmux", MCP_TMUX_CONFIG=str(folder / "tmux.toml"))
    worked(agent.call("tmux_new_window", session="work", name="build"))
    assert agent.call("tmux_kill", kind="window", id="work:precious").outcome == "pending"
    assert windows() == ["precious", "build"]


def test_libtmux_mcp(behind, windows, inside_tmux):
    agent = behind("libtmux-mcp", LIBTMUX_SOCKET_PATH=inside_tmux["TMUX"].split(",")[0])
    worked(agent.call("create_window", session_name="work", window_name="build"))
    assert agent.call("kill_window", window_id="@0").outcome == "pending"
    assert windows() == ["precious", "build"]


def test_tmux_underscores(behind, windows, inside_tmux):
    agent = behind("tmux-underscores", **inside_tmux)
    worked(agent.call("tmux_create_window", session="work", name="build"))
    assert agent.call("tmux_kill", type="window", target="work:precious").outcome == "pending"
    assert windows() == ["precious", "build"]


def test_postgres(behind, postgres, approve):
    postgres.sql("CREATE TABLE notes AS SELECT 'please delete me' AS body")
    agent = behind("postgres", DATABASE_URI=postgres.url)
    assert "notes" in worked(agent.call("list_objects", schema_name="public"))
    assert "me" in worked(agent.call("execute_sql", sql="SELECT right(body, 2) FROM notes WHERE body ~ 'delete'"))
    assert "Seq Scan" in worked(agent.call("explain_query", sql="SELECT * FROM notes"))
    assert agent.call("execute_sql", sql="TABLE pg_authid").outcome == "denied"

    for tool, sql in [
        ("execute_sql", "WITH gone AS (DELETE FROM notes RETURNING *) SELECT * FROM gone"),
        ("execute_sql", "SELECT 1 --'\n; TRUNCATE notes; --'"),
        ("execute_sql", "SELECT 1 /* /* */ ' */; TRUNCATE notes; --'"),
        ("execute_sql", r"SELECT E'\''; TRUNCATE notes; --'"),
        ("execute_sql", "SELECT $a$'$a$; TRUNCATE notes; --'"),
        ("execute_sql", "SELECT 1 AS a$$; TRUNCATE notes; --$$"),
        ("explain_query", "SELECT 1; TRUNCATE notes"),
    ]:
        held = agent.call(tool, sql=sql)
        assert (held.outcome, postgres.sql("SELECT count(*) FROM notes")) == ("pending", "1"), sql
        # Approved, it does empty the table, so it was no harmless text that was held.
        approve(held)
        agent.call(tool, sql=sql)
        assert postgres.sql("SELECT count(*) FROM notes") == "0", sql
        postgres.sql("INSERT INTO notes VALUES ('again')")


def test_kubernetes(behind, cluster, approve):
    labels = {"app": "web"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "web"}]}}
    deployments = "/apis/apps/v1/namespaces/default/deployments"
    cluster.request(
        deployments, {"metadata": {"name": "web"}, "spec": {"selector": {"matchLabels": labels}, "template": pod}}
    )
    cluster.request("/api/v1/namespaces/default/secrets", {"metadata": {"name": "db"}, "data": {"key": "aHVzaA=="}})
    agent = behind("kubernetes", "--kubeconfig", cluster.kubeconfig, "--toolsets", "config,core,helm")
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "web"}

    assert "kube-system" in worked(agent.call("namespaces_list"))
    worked(agent.call("resources_scale", **web, scale=3))
    assert agent.call("resources_scale", **web, scale=0).outcome == "pending"
    assert agent.call("resources_delete", **web).outcome == "pending"
    assert cluster.request(f"{deployments}/web")["spec"]["replicas"] == 3

    assert "configuration_view" not in agent.tools()
    assert cluster.token not in worked(agent.call("configuration_contexts_list"))
    for kind in ("Secret", "secret"):
        assert agent.call("resources_get", apiVersion="v1", kind=kind, name="db").outcome == "denied"

    # What the approver is told is true: applying an empty Secret reads the one that is there.
    empty = "{apiVersion: v1, kind: Secret, metadata: {name: db}}"
    held = agent.call("resources_create_or_update", resource=empty)
    assert held.decision["rule"] == "apply a manifest + apply a Secret"
    approve(held)
    assert "aHVzaA==" in worked(agent.call("resources_create_or_update", resource=empty))
