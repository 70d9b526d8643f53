"""`extends`, `drop`, `policy: NAME` and `wicket policy show`."""

import json

import pytest
import yaml

from harness import rename_over, wicket
from harness.grants import Grants, GrantSession
from harness.policies import NAMES, POLICIES

BASE = """
default: deny
mode: shadow
hide: secret
tools:
  echo: {}
  secret: {}
  wipe: {rules: [{action: deny}]}
  pay:
    require: [{name: small, conditions: [{path: args.cents, op: lte, value: 5}]}]
    deny_if: [{name: unlucky, conditions: [{path: args.cents, op: eq, value: 13}]}]
"""
LARGER = "tools: {pay: {require: [{name: small, conditions: [{path: args.cents, op: lte, value: 50}]}]}}"


@pytest.fixture(autouse=True)
def base(folder):
    (folder / "shared").mkdir()
    (folder / "shared/base.yaml").write_text(BASE)
    (folder / "shared/team.yaml").write_text("extends: base.yaml")
    return folder / "shared/base.yaml"


def show(*arguments):
    done = wicket("policy", "show", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_rules_are_inherited_added_and_replaced(serve):
    session = serve(f"extends: shared/team.yaml\n{LARGER}\nall_tools: {{limits: [{{max: 2, window: 600}}]}}").session()
    assert session.tools().count("secret") == 0
    assert [session.call(tool).outcome for tool in ("wipe", "log")] == ["denied", "denied"]
    assert [session.call("pay", cents=cents).outcome for cents in (51, 13, 50)] == ["denied", "denied", "ran"]
    assert session.outcomes("echo", 2) == ["ran", "limited"]


def test_rules_are_dropped_by_name(serve):
    session = serve("{extends: shared/base.yaml, drop: [unlucky, wipe/0, secret], " + LARGER + "}").session()
    assert [session.call(tool, cents=13).outcome for tool in ("pay", "wipe", "secret")] == ["ran"] * 3


def test_an_inherited_rule_keeps_its_name(serve):
    gateway = serve("extends: shared/base.yaml\ntools: {wipe: {deny_if: [{}]}, pay: {rules: [{action: deny}]}}")
    assert gateway.session().call("wipe").decision["rule"] == "wipe/0"


def test_every_file_is_watched(serve, base):
    gateway = serve("extends: shared/team.yaml")
    with gateway.reloads():
        rename_over(base, BASE.replace("value: 5", "value: 6"))
    assert gateway.session().call("pay", cents=6).outcome == "ran"
    with gateway.logs("reload failed"):
        base.unlink()
    assert gateway.session().call("pay", cents=7).outcome == "denied"
    with gateway.reloads():
        rename_over(base, BASE.replace("value: 5", "value: 7"))
    assert gateway.session().call("pay", cents=7).outcome == "ran"


def test_a_rule_stays_while_one_base_has_it_and_counts_once(folder):
    (folder / "lax.yaml").write_text("{extends: shared/base.yaml, drop: [small], default: allow}")
    (folder / "policy.yaml").write_text("extends: [shared/team.yaml, lax.yaml]")
    [shown] = json.loads(show(folder / "policy.yaml", "--json"))["policies"]
    assert [rule["name"] for rule in shown["rules"]] == ["secret", "wipe/0", "small", "unlucky"]
    assert shown["policy"]["default"] == "deny"


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ("extends: filesystm", "did you mean `filesystem`?"),
        ("extends: missing.yaml", "cannot read"),
        ("extends: policy.yaml", "extends itself"),
        ("extends: []", "expected a ready policy's name or a path"),
        ("{extends: shared/base.yaml, drop: [smal]}", "did you mean `small`?"),
        ("{extends: shared/base.yaml, tools: {echo: {deny_if: [{name: small}]}}}", "write this under `tools.pay`"),
        ("{extends: shared/base.yaml, tools: {pay: deny}}", "the same key holds a mapping"),
        ("{extends: shared/base.yaml, tool: {}}", "did you mean `tools`?"),
        ("{extend: git}", "did you mean `extends`?"),
    ],
)
def test_a_slip_is_refused(folder, policy, said):
    (folder / "policy.yaml").write_text(policy)
    done = wicket("validate", "-c", folder / "policy.yaml")
    assert done.returncode == 1
    assert said in done.stderr


def test_an_error_is_shown_in_the_file_that_has_it(folder, base):
    base.write_text(BASE.replace("lte", "ltee"))
    (folder / "policy.yaml").write_text("extends: shared/team.yaml")
    assert f"{base}:10:" in wicket("validate", "-c", folder / "policy.yaml").stderr


def test_a_file_comes_before_the_ready_policy_of_its_name(start, gateway_file, folder, server):
    assert start(gateway_file(main=server.entry | {"policy": "time"})).session().call("echo").outcome == "denied"
    (folder / "time").write_text("default: allow")
    assert start(gateway_file(main=server.entry | {"policy": "time"})).session().call("echo").outcome == "ran"
    inline = gateway_file(main=server.entry | {"policy": {"extends": "time"}})
    assert start(inline).session().call("echo").outcome == "denied"


def test_a_grant_s_policy_is_stored_whole(serve, tmp_path, base):
    token = Grants(tmp_path / "state").create("bot", policy=f"extends: {base}")
    base.unlink()
    assert GrantSession(serve().url, token).call("wipe").outcome == "denied"


def test_show_gives_each_rule_s_origin(folder, base):
    (folder / "policy.yaml").write_text(f"extends: [shared/base.yaml, time]\n{LARGER}")
    lines = [line.strip() for line in show("-c", folder / "policy.yaml").splitlines()]
    above = {lines[at - 1] for at, line in enumerate(lines) if "name: small" in line or "name: unlucky" in line}
    assert above == {f"# {folder}/policy.yaml:2", f"# {base}:11"}
    assert any(line.startswith("# ready policy time:") for line in lines)
    assert "# ready policy time:" in show("time")


@pytest.mark.parametrize("name", NAMES)
def test_what_show_prints_is_the_same_policy(folder, name):
    (folder / "own.yaml").write_text(f"extends: {POLICIES / name / 'policy.yaml'}")
    printed = show(folder / "own.yaml")
    assert yaml.safe_load(printed) == json.loads(show(folder / "own.yaml", "--json"))["policies"][0]["policy"]
    (folder / "policy.yaml").write_text(printed)
    (folder / "cases.yaml").write_text((POLICIES / name / "cases.yaml").read_text())
    done = wicket("test", folder / "cases.yaml")
    assert done.returncode == 0, done.stdout


def test_show_keeps_odd_text_as_text(folder):
    reasons = ["it's \x1b[2J\n# odd\u202e", "no", "1e3", " a: b ", "*"]
    policy = {"tools": {"a: b": {"deny_if": [{"reason": reason} for reason in reasons]}}}
    (folder / "policy.json").write_text(json.dumps(policy))
    printed = show(folder / "policy.json")
    assert yaml.safe_load(printed) == policy
    assert printed.isascii() and "\x1b" not in printed


def test_a_base_that_only_restricts_opens_nothing(serve, folder):
    limit = "{limits: [{max: 1, window: 600}]}"
    (folder / "company.yaml").write_text(
        f"{{categories: {{read: {limit}, execute: {limit}}}, tools: {{'l*': {limit}, pay: {limit}}}}}"
    )
    session = serve("{extends: [company.yaml, shared/base.yaml]}").session()
    assert session.outcomes("echo", 2) == ["ran", "limited"]
    assert [session.call("pay", cents=1).outcome for _ in range(2)] == ["ran", "limited"]
    assert [session.call(tool).decision["rule"] for tool in ("log", "spawn")] == ["default", "default"]


def test_a_name_by_position_must_mean_one_rule(folder):
    (folder / "other.yaml").write_text("tools: {wipe: {deny_if: [{}]}}")
    (folder / "policy.yaml").write_text("{extends: [other.yaml, shared/base.yaml], drop: wipe/0}")
    assert "several inherited rules go by" in wicket("validate", "-c", folder / "policy.yaml").stderr


@pytest.mark.parametrize(("own", "outcome"), [("{}", "denied"), ("{'e*': {}}", "ran")])
def test_the_extending_file_decides_what_is_listed(serve, folder, own, outcome):
    (folder / "company.yaml").write_text("tools: {'e*': {limits: [{max: 9, window: 600}]}}")
    assert serve(f"{{extends: company.yaml, default: deny, tools: {own}}}").session().call("echo").outcome == outcome
