"""`wicket audit verify` against each kind of tampering, on both stores."""

import hashlib
import json
import re
import shutil
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest

from harness import wait_until, wicket

pytest_plugins = ["harness.redis"]

POLICY = "tools: {wipe: {rules: [{name: never, action: deny}]}}"


class Log:
    def run(self, *arguments):
        return wicket("audit", *arguments, *self.flags)

    def verify(self, *flags):
        done = self.run("verify", "--json", *flags)
        report = json.loads(done.stdout)
        assert done.returncode == (0 if report["ok"] else 1), done
        return report

    def problems(self, *flags):
        return {(it["kind"], it["row"]) for it in self.verify(*flags)["problems"]}

    def claim_retention(self, through, limit, owner=None):
        removal = {"owner": owner, "through": through, "time": int(time.time() * 1000), "limit": limit}
        self.add_removal(json.dumps(removal))


class OnSqlite(Log):
    def __init__(self, folder):
        self.folder, self.flags = folder, ["--state-dir", folder]

    def sql(self, script):
        with closing(sqlite3.connect(self.folder / "state.db")) as database:
            database.executescript(script)

    @contextmanager
    def trial(self):
        backup = shutil.copytree(self.folder, self.folder.with_name("backup"))
        yield
        shutil.rmtree(self.folder)
        backup.rename(self.folder)

    def change(self, row):
        self.sql(f"UPDATE audit SET verdicts = 'not JSON' WHERE id = {row}")

    def change_ending(self, row):
        self.sql(f"UPDATE audit SET result = 'lost' WHERE id = {row}")

    def remove(self, row):
        self.sql(f"DELETE FROM audit WHERE id = {row}")

    def add_before_first(self):
        for row in 0, -5:
            self.sql(f"INSERT INTO audit (id, time, kind, name, outcome) VALUES ({row}, 1, 'tool', 'x', 'allowed')")

    def swap(self, one, other):
        self.sql("".join(f"UPDATE audit SET id = {b} WHERE id = {a};" for a, b in [(one, 0), (other, one), (0, other)]))

    def add_removal(self, text):
        self.sql(f"INSERT INTO audit_removals (removal) VALUES ('{text}')")

    def drop_leaves(self):
        self.sql("DELETE FROM audit_leaves")

    def drop_links(self):
        self.sql("DELETE FROM audit_links")

    def drop_tip(self):
        self.sql("UPDATE audit_chain SET tip = NULL")

    def last_link(self):
        with closing(sqlite3.connect(self.folder / "state.db")) as database:
            return database.execute("SELECT link FROM audit_links ORDER BY number DESC").fetchone()[0]


class OnRedis(Log):
    def __init__(self, redis, folder):
        self.command, self.flags = redis.command, [*redis.flags, "--state-dir", folder]

    def key(self, name):
        return self.command("KEYS", "*meta")[0].removesuffix("meta") + name

    @contextmanager
    def trial(self):
        keys = self.command("KEYS", "*")
        for key in keys:
            self.command("COPY", key, f"backup {key} of")
        yield
        self.command("DEL", self.key("audit-removals"), self.key("audit-kept"))
        for key in keys:
            self.command("COPY", f"backup {key} of", key, "REPLACE")
            self.command("DEL", f"backup {key} of")

    @contextmanager
    def rewriting(self):
        stream = self.key("audit")
        rows = {int(name[:-2]): fields for name, fields in self.command("XRANGE", stream, "-", "+")}
        yield rows
        self.command("DEL", stream)
        for row, fields in rows.items():
            self.command("XADD", stream, f"{row}-0", *fields)

    def change(self, row):
        with self.rewriting() as rows:
            rows[row][-1] = "not JSON"

    def change_ending(self, row):
        [field] = [it for it in self.command("HKEYS", self.key("audit:0")) if it.startswith(f"{row}@")]
        self.command("HSET", self.key("audit:0"), field, '[null,["lost",1,[],false]]')

    def remove(self, row):
        self.command("XDEL", self.key("audit"), f"{row}-0")

    def add_before_first(self):
        stream = self.key("audit")
        rows = self.command("XRANGE", stream, "-", "+")
        self.command("DEL", stream)
        for name, fields in [("0-1", rows[0][1]), *rows]:
            self.command("XADD", stream, name, *fields)
        self.command("ZADD", self.key("audit-kept"), "-5", "forged")

    def swap(self, one, other):
        with self.rewriting() as rows:
            rows[one], rows[other] = rows[other], rows[one]

    def add_removal(self, text):
        self.command("RPUSH", self.key("audit-removals"), text)

    def drop_leaves(self):
        self.command("DEL", self.key("audit-leaves:local"))

    def drop_links(self):
        self.command("DEL", self.key("audit-links"))

    def drop_tip(self):
        self.command("DEL", self.key("audit-chain"))

    def last_link(self):
        return self.command("ZRANGE", self.key("audit-links"), "-1", "-1")[0]


@pytest.fixture(params=["sqlite", "redis"])
def log(request, tmp_path):
    state = tmp_path / "state"
    return OnSqlite(state) if request.param == "sqlite" else OnRedis(request.getfixturevalue("redis"), state)


def test_each_kind_of_tampering_is_found(start, folder, server, log):
    (folder / "policy.yaml").write_text(POLICY)
    gateways = [start(folder / "policy.yaml", *log.flags[:-2], *server.flags) for _ in range(2)]
    clients = [gateway.stateless() for gateway in gateways]
    for turn, tool in enumerate(["echo", "wipe", "wipe", "echo", "wipe", "echo"]):
        clients[turn % 2].call(tool)
    wait_until(lambda: log.verify()["verified"] == 6, "the gateways to seal their rows")
    for gateway in gateways:
        gateway.stop()
    head = log.run("head").stdout.strip()
    assert head == re.findall(r"the audit's head is (\d+:\w+)", gateways[1].whole_log())[-1]
    assert head.endswith(hashlib.sha256(log.last_link().encode()).hexdigest())
    report = log.verify("--head", head, "--kept-for", "1d")
    assert (report["ok"], report["verified"], report["unfinished"], report["head"]) == (True, 6, 0, head)

    for tamper, expected in [
        (lambda: log.change(2), {("changed", 2)}),
        (lambda: log.change_ending(4), {("changed", 4)}),
        (lambda: log.remove(1), {("removed", 1)}),
        (lambda: log.remove(6), {("removed", 6)}),
        (lambda: log.swap(2, 5), {("reordered", 2), ("reordered", 5)}),
        (log.add_before_first, {("added", 0), ("added", -5)}),
        (log.drop_links, {("head", None)}),
        (log.drop_tip, {("chain", None)}),
    ]:
        with log.trial():
            tamper()
            assert log.problems() == expected

    with log.trial():
        log.remove(3)
        done = log.run("verify")
        assert done.returncode == 1 and "FAILED: row 3," in done.stdout
        log.drop_leaves()
        assert ("chain", 1) in log.problems()

    # Dressed up as retention: the row is too young, older rows are left, or the log was never so large.
    for limit, owner, expected in [
        (86_400_000, None, ("removed", 3)),
        (1, None, ("retention", 1)),
        (100, "local", ("retention", 1)),
        (4 << 30, "local", ("retention", 3)),
    ]:
        with log.trial():
            log.remove(3)
            log.claim_retention(3, limit, owner)
            assert expected in log.problems("--head", head)

    # What retention would do under a lower limit is reported, and only the auditor knows better.
    with log.trial():
        log.remove(1)
        log.claim_retention(1, 100, "local")
        report = log.verify("--head", head)
        assert (report["ok"], report["removed"], report["lowest_max_size"]) == (True, 1, 100)
        assert log.problems("--kept-for", "1d") == {("too_young", 1)}

    # A chain that is made anew agrees with itself, and not with the head.
    log.change(2)
    for drop in (log.drop_leaves, log.drop_links, log.drop_tip):
        drop()
    assert log.run("head").stdout.strip() != head
    assert (log.problems(), log.problems("--head", head)) == (set(), {("head", None)})


def test_no_row_can_be_slipped_into_a_gap_that_retention_left(serve):
    gateway = serve(POLICY)
    assert gateway.session().outcomes("wipe", 3) == ["denied"] * 3
    gateway.stop()
    log = OnSqlite(gateway.state)
    head = log.run("head").stdout.strip()
    log.sql("DELETE FROM audit")
    log.drop_leaves()
    log.claim_retention(3, 1)
    assert log.problems("--head", head) == set()
    later = int(time.time() * 1000) + 60_000
    log.sql(f"INSERT INTO audit (id, time, kind, name, outcome) VALUES (1, {later}, 'tool', 'forged', 'allowed')")
    log.sql("UPDATE audit_chain SET tip = json_set(tip, '$.through', 0)")
    log.run("head")
    assert ("added", 1) in log.problems("--head", head)


def test_a_mistyped_folder_does_not_verify(tmp_path):
    for command in ("verify", "head"):
        assert wicket("audit", command, "--state-dir", tmp_path / "none").returncode == 1
