"""`wicket grant`, with no gateway running."""

import hashlib
import re
import sqlite3
from contextlib import closing

import pytest

from harness import wait_until, wicket
from harness.grants import Grants


@pytest.fixture
def grants(tmp_path):
    return Grants(tmp_path / "state")


def query(grants, sql):
    with closing(sqlite3.connect(grants.state / "state.db")) as database, database:
        return database.execute(sql).fetchall()


def test_a_token_is_shown_once_and_stored_as_a_hash(grants):
    made = grants.run("create", "ci", "--server", "b", "--server", "a", "--expires", "2999-01-01T00:00:00Z")
    assert made.keys() == {"name", "token"} and re.fullmatch("wkt_[0-9a-f]{64}", made["token"])
    assert query(grants, "SELECT token FROM grants") == [(hashlib.sha256(made["token"].encode()).digest(),)]
    assert not any(made["token"][4:].encode() in file.read_bytes() for file in grants.state.iterdir())
    listed = grants.by_name()["ci"]
    assert (listed["status"], listed["servers"]) == ("active", ["a", "b"])
    assert listed["expires"] == "2999-01-01T00:00:00.000Z" and "token" not in listed

    plain = wicket("grant", "--state-dir", grants.state, "rotate", "ci").stdout
    assert re.fullmatch("wkt_[0-9a-f]{64}\n", plain) and made["token"] not in plain
    assert grants.by_name()["ci"]["expires"] == listed["expires"]
    table = wicket("grant", "list", "--state-dir", grants.state).stdout
    assert table.splitlines()[1].split()[:4] == ["ci", "active", "a,b", "no"]


def test_bad_terms_make_no_grant(grants, tmp_path):
    for name in ["", "oauth:kim", "a b", "é", "_a", "a" * 65]:
        assert "a grant's name is" in grants.refusal("create", name)
    for name in ["local", "Local"]:
        assert "without a token" in grants.refusal("create", name)
    assert "server's name" in grants.refusal("create", "ci", "--server", "a,b")
    assert "a duration such as" in grants.refusal("create", "ci", "--expires", "soon")
    for when in ["0s", "2001-01-01T00:00:00Z", "9000y"]:
        assert "in the future" in grants.refusal("create", "ci", "--expires", when)
    policy = tmp_path / "policy.yaml"
    assert "cannot read" in grants.refusal("create", "ci", "--policy", policy)
    policy.write_text("default: allow\ntols: {}\n")
    assert "policy.yaml:2:1" in grants.refusal("create", "ci", "--policy", policy)
    policy.write_text("description: " + "x" * 300_000)
    assert "the limit for a grant's" in grants.refusal("create", "ci", "--policy", policy)
    assert grants.by_name() == {}


def test_a_name_is_never_used_again_and_each_change_is_audited(grants):
    for command in ["rotate", "revoke"]:
        assert "no grant named" in grants.refusal(command, "ci")
    grants.create("ci")
    assert "exists" in grants.refusal("create", "ci")
    grants.rotate("ci")
    grants.revoke("ci")
    grants.revoke("ci")
    for command in ["create", "rotate"]:
        assert "is revoked" in grants.refusal(command, "ci")
    assert grants.by_name()["ci"]["status"] == "revoked"
    events = query(grants, "SELECT kind, name, outcome FROM audit ORDER BY id")
    assert events == [("grant", "ci", outcome) for outcome in ["created", "rotated", "revoked"]]


def test_an_expired_grant_is_renewed_only_with_a_new_expiry(grants):
    grants.create("ci", "--expires", "2s")
    wait_until(lambda: grants.by_name()["ci"]["status"] == "expired", "the grant to expire")
    assert "has expired" in grants.refusal("rotate", "ci")
    grants.rotate("ci", "--expires", "90d")
    assert grants.by_name()["ci"]["status"] == "active"


def test_active_grants_are_bounded(grants):
    grants.create("first")
    query(
        grants,
        """WITH RECURSIVE n(i) AS (VALUES (2) UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
           INSERT INTO grants (name, change, token, created) SELECT 'g' || i, i, randomblob(32), 0 FROM n""",
    )
    assert "limit of 1000 active grants" in grants.refusal("create", "more")
    grants.revoke("first")
    grants.create("more")
