"""A store that stalls, is full, takes no writes or may evict."""

import json
import re
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from harness import START_PATIENCE, WICKET, Process, rename_over, tool_call, wait_until, wicket
from harness.audit import audit
from harness.grants import Grants, GrantSession, GrantStateless
from harness.sockets import probe_status
from harness.wire import ONLY_JSON

pytest_plugins = ["harness.console", "harness.redis"]

# What a gateway logs after five seconds without the grants.
ANSWERS_WAIT = "answers wait for them"


@pytest.fixture
def grants(tmp_path):
    return Grants(tmp_path / "state")


@pytest.fixture
def on_redis(redis, monkeypatch):
    monkeypatch.setenv("WICKET_STATE_DSN", redis.dsn)
    return redis


def until_ready(url, status=200):
    wait_until(lambda: probe_status(url, "/readyz") == status, f"/readyz to say {status}")


def alter(grants, *statements):
    with closing(sqlite3.connect(grants.state / "state.db", timeout=30)) as database, database:
        database.execute("BEGIN IMMEDIATE")
        for sql in statements:
            database.execute(sql)


def test_a_stall_ends_no_session(on_redis, serve, wrap, grants):
    token = grants.create("ci")
    piped = wrap("default: allow", "--grant", "ci").initialize()
    gateway = serve()
    clients = [piped, GrantSession(gateway.url, token)]
    processes = [json.loads(client.call("identify").text)["pid"] for client in clients]
    with clients[1].stream() as events:
        on_redis.stall()
        for each in piped, gateway:
            each.wait_for(ANSWERS_WAIT)
        for client in clients:
            assert "(Redis) is unavailable" in client.call("echo").error["message"]
        on_redis.resume()
        until_ready(gateway.url)
        wait_until(lambda: "result" in piped.call("identify").json, "service to resume")
        assert [json.loads(client.call("identify").text)["pid"] for client in clients] == processes
        clients[1].call("grow", name="extra")
        assert next(events)["method"] == "notifications/tools/list_changed"


def test_an_outage_is_on_record_for_the_whole_fleet(on_redis, serve, wrap, start_console, server, grants):
    token = grants.create("ci")
    piped = wrap("default: allow", "--grant", "ci").initialize()
    lasting, stopped = serve(), serve()
    clients = [GrantStateless(it.url, token) for it in (lasting, stopped)]
    on_redis.kill()
    # The first is likely to fail as a call, while the grants are still trusted.
    assert "(Redis) is unavailable" in json.dumps(clients[0].call("echo").json)
    for client in clients:
        wait_until(lambda client=client: probe_status(client.url, "/readyz") == 503, "the outage to be known")
    piped.wait_for("the grants cannot be read")
    for client in [*clients, clients[0], piped]:
        assert "(Redis) is unavailable" in json.dumps(client.call("echo").json)
    stopped.stop()
    assert re.search("an outage is missing from the audit log.* requests=1 ", stopped.whole_log())
    on_redis.start()
    wait_until(lambda: len(audit(grants.state, "--kind", "outage")) == 2, "a row from each gateway")
    rows = audit(grants.state, "--kind", "outage")
    assert sorted(row["count"] for row in rows) == [1, 3]
    assert all("(Redis) is unavailable" in row["message"] for row in rows)

    lasting.stop()
    api = start_console(lasting.config, *server.flags).api()
    outages = api.get("activity/summary", tool="other")["outages"]
    assert (outages["requests"], outages["more"]) == (4, False)
    assert api.get("activity/summary", until=outages["first"])["outages"] is None


def test_answers_wait_until_the_grants_can_be_read(serve, wrap, server, grants, tmp_path):
    tokens = [grants.create(name) for name in ["kept", "fired"]]
    kept, fired = (wrap("default: allow", "--grant", name).initialize() for name in ["kept", "fired"])
    gateway, release = serve(), tmp_path / "release"
    with ThreadPoolExecutor() as pool:
        hold = tool_call("hold", until=str(release))
        replies = [pool.submit(GrantSession(gateway.url, it).post, hold, ONLY_JSON) for it in tokens]
        for client in kept, fired:
            client.send(tool_call("hold", until=str(release)))
        wait_until(lambda: server.calls().count("hold") == 4, "the calls to arrive")
        alter(grants, "ALTER TABLE grants RENAME TO away")
        for each in gateway, kept, fired:
            each.wait_for(ANSWERS_WAIT)
        assert "The grants cannot be read" in kept.call("echo").error["message"]
        assert GrantStateless(gateway.url, tokens[0]).call("echo").status == 503
        release.touch()
        settled = "--tool", "hold"
        wait_until(lambda: [row["result"] for row in audit(grants.state, *settled)] == ["ok"] * 4, "the answers")
        assert not any(reply.done() for reply in replies)
        revoke = "UPDATE away SET revoked = 1, change = 3 WHERE name = 'fired'"
        alter(grants, revoke, "ALTER TABLE away RENAME TO grants")
        assert replies[0].result().outcome == "ran"
        assert replies[1].result().status == 403 and "may have acted" in replies[1].result().error["message"]
    assert "result" in kept.receive()
    outages = "--kind", "outage"
    wait_until(lambda: [row["count"] for row in audit(grants.state, *outages)] == [1, 1], "both refusals on record")
    assert fired.wait() == 1
    with pytest.raises(AssertionError, match="standard output ended"):
        fired.receive()


@pytest.mark.parametrize("policy", ["allkeys-lru", "volatile-ttl"])
def test_a_redis_that_may_evict_is_refused(on_redis, serve, server, policy, monkeypatch):
    on_redis.command("ACL", "SETUSER", "app", "on", ">hush", "~*", "&*", "+@all", "-@dangerous", "+info")
    monkeypatch.setenv("WICKET_STATE_DSN", f"redis://app:hush@127.0.0.1:{on_redis.port}")
    gateway = serve("default: allow", "--allow-anonymous")
    with gateway.logs("may evict"):
        on_redis.command("CONFIG", "SET", "maxmemory-policy", policy)
    assert "evict" in gateway.stateless().call("echo").text and probe_status(gateway.url, "/readyz") == 503
    done = wicket("serve", "-c", gateway.config, "--port", "0", *server.flags)
    assert done.returncode != 0 and "may evict" in done.stderr and "noeviction" in done.stderr
    on_redis.command("CONFIG", "SET", "maxmemory-policy", "noeviction")
    until_ready(gateway.url)
    assert gateway.stateless().call("echo").outcome == "ran"


def test_a_redis_that_takes_no_writes_is_not_ready(on_redis, serve):
    gateway = serve()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for begin, end in [
            ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
            ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0"),
            (f"REPLICAOF 127.0.0.1 {silent.getsockname()[1]}", "REPLICAOF NO ONE"),
        ]:
            on_redis.command(*begin.split())
            until_ready(gateway.url, 503)
            on_redis.command(*end.split())
            until_ready(gateway.url)
    assert gateway.stateless().call("echo").outcome == "ran"


def test_a_full_redis_takes_a_revocation(on_redis, serve, tmp_path):
    elsewhere = Grants(tmp_path / "elsewhere")
    client = GrantStateless(serve().url, elsewhere.create("ci"))
    assert client.call("echo").outcome == "ran"
    on_redis.command("CONFIG", "SET", "maxmemory", "1")
    assert "maxmemory" in elsewhere.refusal("create", "more")
    elsewhere.revoke("ci")
    wait_until(lambda: client.call("echo").status == 401, "the revocation")


def test_a_revocation_without_redis_says_how_far_it_holds(on_redis, serve, grants):
    client = GrantStateless(serve("default: allow", "--state-fail-mode", "open").url, grants.create("ci"))
    assert client.call("echo").outcome == "ran"
    on_redis.kill()
    assert "holds only at the gateways that use this state folder" in grants.refusal("revoke", "ci")
    wait_until(lambda: client.call("echo").status == 503, "the revocation")
    on_redis.start()
    wait_until(lambda: audit(grants.state, "--outcome", "revoked"), "Redis to have it")


def test_a_revocation_that_no_gateway_would_read_says_so(on_redis, grants):
    grants.create("ci")
    assert wicket("admin", "create", "ann", "--role", "admin", "--state-dir", grants.state).returncode == 0
    on_redis.kill()
    alias = ["--state-dsn", f"redis://localhost:{on_redis.port}"]
    for name in ["oauth:kim", "ci", "oauth:kim"]:
        assert "Nothing is revoked" in grants.refusal("revoke", name, *alias)
    assert len(list(grants.state.glob("revocations*"))) == 1
    done = wicket("admin", "revoke", "ann", "--state-dir", grants.state)
    assert done.returncode == 1 and "holds only at the gateways" in done.stderr


def test_a_corrupt_database_says_all_that_starting_afresh_takes(grants):
    grants.create("ci")
    (grants.state / "state.db").write_bytes(b"damaged " * 1024)
    for file in grants.state.glob("state.db-*"):
        file.unlink()
    assert "move it and the revocations file away" in grants.refusal("list")


@pytest.mark.parametrize("fault", ["locked", "damaged"])
def test_a_database_that_takes_no_call_is_not_ready(serve, grants, fault):
    gateway = serve()
    if fault == "locked":
        with closing(sqlite3.connect(grants.state / "state.db", timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
            until_ready(gateway.url, 503)
    else:
        alter(grants, "ALTER TABLE audit RENAME TO away")
        assert gateway.stateless().call("echo").outcome == "failed"
        # For longer than the gateway takes to try again.
        for _ in range(25):
            assert probe_status(gateway.url, "/readyz") == 503
            time.sleep(0.1)
        alter(grants, "ALTER TABLE away RENAME TO audit")
    until_ready(gateway.url)
    assert gateway.stateless().call("echo").outcome == "ran"
    assert [row["outcome"] for row in gateway.audit()] == ["allowed"]


class Disk:
    """A small file system for the state, which only the commands that `command` gives can see."""

    def __init__(self, folder):
        folder.mkdir()
        script = 'mount -t tmpfs -o size=4m none "$0" && echo mounted && exec sleep 600'
        self.folder, self.holder = folder, Process(["unshare", "-rm", "sh", "-c", script, folder])
        self.holder.wait_for("mounted")
        self.filler = Path(f"/proc/{self.holder.popen.pid}/root{folder}/filler")

    def command(self, *arguments):
        enter = ["nsenter", "-t", str(self.holder.popen.pid), "-U", "-m", "--preserve-credentials"]
        return [*enter, WICKET, *arguments, "--state-dir", self.folder]

    def run(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=START_PATIENCE)

    def fill(self):
        with pytest.raises(OSError, match="No space"):
            self.filler.write_bytes(bytes(5 << 20))


def test_a_full_disk_takes_the_revocation_of_an_admin(tmp_path, request):
    disk = Disk(tmp_path / "disk")
    request.addfinalizer(disk.holder.stop)
    assert disk.run("admin", "create", "ann", "--role", "admin").returncode == 0
    disk.fill()
    assert disk.run("admin", "revoke", "ann").returncode == 0
    assert disk.run("admin", "revoke", "mistyped").returncode == 1
    disk.filler.unlink()
    assert "revoked" in disk.run("admin", "list").stdout


def test_a_full_disk_takes_a_revocation(folder, server, tmp_path, request):
    disk = Disk(tmp_path / "disk")
    request.addfinalizer(disk.holder.stop)
    early, late, kept = (disk.run("grant", "create", name).stdout.strip() for name in ["early", "late", "kept"])
    disk.fill()
    assert disk.run("grant", "revoke", "early").returncode == 0
    assert disk.run("grant", "revoke", "mistyped").returncode != 0
    disk.filler.unlink()

    config = folder / "gateway.json"
    rename_over(config, json.dumps({"servers": {"shop": server.entry | {"policy": {"default": "allow"}}}}))
    gateway = Process(disk.command("serve", "-c", config, "--port", "0"))
    request.addfinalizer(gateway.stop)
    url = re.search(r"http://\S+/mcp", gateway.wait_for("listening on", patience=START_PATIENCE))[0]
    early, late, kept = (GrantStateless(url, token) for token in (early, late, kept))
    assert (early.call("echo").status, late.call("echo").outcome) == (401, "ran")
    disk.fill()
    wait_until(lambda: kept.call("echo").outcome == "failed", "the disk to be full")
    assert disk.run("grant", "revoke", "late").returncode == 0
    wait_until(lambda: late.call("echo").status == 401, "the revocation")
    # For longer than the gateway takes to try again.
    for _ in range(25):
        assert probe_status(url, "/readyz") == 503
        time.sleep(0.1)

    disk.filler.unlink()
    until_ready(url)
    assert kept.call("echo").outcome == "ran"

    def revoked():
        rows = map(json.loads, disk.run("audit", "--json", "--outcome", "revoked").stdout.splitlines())
        return sorted((row["name"], row["actor"][:3]) for row in rows) == [("early", "os:"), ("late", "os:")]

    wait_until(revoked, "the audit's rows")
