"""The plugins in plugins/examples, built as their READMEs say and run by the real binary."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import ROOT, TARGET, rename_over, wicket

EXAMPLES = ROOT / "plugins/examples"


@pytest.fixture(scope="session")
def read_only_sql(tmp_path_factory):
    """Built by `make test-plugins`, which shares the dependencies of the built-in plugins."""
    built = TARGET / "plugins/wasm32-wasip2/plugin/read_only_sql.wasm"
    assert built.is_file(), f"{built} is missing: run `make test-plugins`"
    return shutil.copy(built, copy("read-only-sql", tmp_path_factory) / "read-only-sql.wasm")


@pytest.fixture(scope="session")
def token_bucket(tmp_path_factory):
    return build(copy("token-bucket", tmp_path_factory))


def copy(name, tmp_path_factory):
    """Without what an earlier build by hand left in the folder."""
    leftovers = shutil.ignore_patterns(".wicket", "wicket*", "wit", "sdk", "*.wasm", "node_modules")
    return shutil.copytree(EXAMPLES / name, tmp_path_factory.mktemp("example") / name, ignore=leftovers)


def build(folder):
    done = wicket("plugin", "build", folder)
    assert done.returncode == 0, done.stderr
    return folder / f"{folder.name}.wasm"


@pytest.fixture
def chain(folder, server):
    """Writes a gateway file whose chain is the one plugin."""

    def chain(plugin, **entry):
        config = {"servers": {"main": {**server.entry, "plugins": [{"use": str(plugin), **entry}]}}}
        rename_over(folder / "gateway.json", json.dumps(config))
        return folder / "gateway.json"

    return chain


def verdict(reply):
    return reply.outcome, reply.decision["rule"]


@pytest.mark.parametrize("example", sorted(path.parent.name for path in EXAMPLES.glob("*/cases.yaml")))
def test_an_examples_own_cases_pass(request, example):
    plugin = request.getfixturevalue(example.replace("-", "_"))
    done = wicket("test", *plugin.parent.glob("cases*.yaml"))
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture
def database(start, chain, read_only_sql):
    # These tests are about what is decided, which must not depend on the speed of a debug build.
    config = {"dialect": "postgres", "tools": {"echo": "sql"}}
    return start(chain(read_only_sql, config=config, limits={"time": "5s"})).session()


def test_only_sql_that_reads_reaches_the_server(database, server):
    assert database.call("echo", sql="SELECT * FROM t").outcome == "ran"
    assert verdict(database.call("echo", sql="WITH a AS (DELETE FROM t RETURNING *) SELECT 1")) == ("denied", "write")
    assert verdict(database.call("echo", sql="SELECT 1", SQL="DROP TABLE t")) == ("denied", "arguments")
    assert [each.json["params"]["arguments"] for each in server.received("tools/call")] == [{"sql": "SELECT * FROM t"}]


def test_huge_sql_gets_a_verdict_and_no_fault(database):
    for link, tokens in [("+1", 2), ("::int", 2), (" UNION SELECT 1", 3)]:
        longest = "SELECT 1" + link * (1998 // tokens)
        assert database.call("echo", sql=longest).outcome == "ran", link
        assert verdict(database.call("echo", sql=longest + link)) == ("denied", "too-complex"), link
    for sql in ["SELECT " + "(" * 900 + "1" + ")" * 900, f"SELECT '{'a' * 40_000}'"]:
        assert verdict(database.call("echo", sql=sql)) == ("denied", "too-complex")
    for sql in ["SELECT 1 " + "! " * 1997, "SELECT 1::int" + "[]" * 998, f"SELECT {'f' * 30_000}()", "x" * 30_000]:
        assert database.call("echo", sql=sql).outcome != "failed", sql[:20]


def bucket(capacity):
    """No token is earned while a test runs."""
    return {"config": {"capacity": capacity, "refill_seconds": 86400}, "permit": {"store": True}}


def test_a_bucket_is_exact_under_concurrent_calls(start, chain, token_bucket, server):
    session = start(chain(token_bucket, **bucket(40), limits={"time": "5s"})).session()
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: session.call("echo"), range(100)))
    assert Counter(reply.outcome for reply in replies) == {"ran": 40, "denied": 60}
    assert {reply.decision["rule"] for reply in replies if reply.outcome == "denied"} == {"empty"}
    assert len(server.calls()) == 40


def test_a_bucket_keeps_its_level_across_a_swap_and_a_restart(start, chain, folder, token_bucket):
    plugin = shutil.copy(token_bucket, folder / token_bucket.name)
    gateway = start(chain(plugin, **bucket(5)))
    assert gateway.session().outcomes("echo", 2) == ["ran", "ran"]
    with gateway.reloads():
        # An empty custom section makes it another component that does the same.
        rename_over(plugin, plugin.read_bytes() + b"\x00\x02\x01x")
    assert gateway.session().outcomes("echo", 2) == ["ran", "ran"]
    gateway.stop()
    assert start(gateway.config).session().outcomes("echo", 2) == ["ran", "denied"]


def test_a_bucket_without_its_store_lets_nothing_through(start, chain, token_bucket, server):
    gateway = start(chain(token_bucket, config=bucket(5)["config"]))
    assert gateway.session().call("echo").outcome == "failed"
    gateway.wait_for("store: true")
    assert server.calls() == []
