"""Policies through the whole gateway. The rules plugin's own tests cover each operator."""

import json

import pytest

INTERCEPT = """\
version: "1"
hide: [secret]
tools:
  pay:
    rules:
      - name: small payments
        conditions: [{path: args.cents, op: lte, value: 100}]
        on_deny: Zu groß
  wipe:
    rules: [{name: never, action: deny}]
  echo:
    rules: [{name: pace, rate_limit: 2/day}]
"""
CATALOGUE = """\
hide: [secret]
tools:
  pay:
    rules: [{action: deny, reason: Zu groß, conditions: [{path: args.cents, op: gt, value: 100}]}]
  wipe:
    rules: [{action: deny}]
  echo:
    rules: [{action: allow, rate_limit: {max: 2, window: 600}}]
"""
HOSTED = {
    "version": "1",
    "hide": ["secret"],
    "tools": {
        "pay": {"require": [{"conditions": [{"path": "args.cents", "op": "lte", "value": 100}], "on_deny": "Zu groß"}]},
        "wipe": {"deny_if": [{"conditions": []}]},
        "echo": {"limits": [{"counter": "echoes", "window": "day", "max": 2, "scope": "grant"}]},
    },
}
MERGED = INTERCEPT.replace("{name: never, ", "&no {name: never, ") + "  hold:\n    rules: [{<<: *no, name: nor this}]\n"

SAME_POLICY = {
    "Intercept": INTERCEPT,
    "catalogue": CATALOGUE,
    "hosted JSON": json.dumps(HOSTED),
    "JSON with tabs and a BOM": json.dumps(HOSTED, indent="\t").encode("utf-8-sig"),
    "BOM": INTERCEPT.encode("utf-8-sig"),
    "CRLF": INTERCEPT.replace("\n", "\r\n"),
    "UTF-16 LE": ("\ufeff" + INTERCEPT.replace("\n", "\r\n")).encode("utf-16-le"),
    "UTF-16 BE": ("\ufeff" + INTERCEPT).encode("utf-16-be"),
    "comments and markers": "# Ours\n---\n" + INTERCEPT.replace("\n", "  # why\n\n") + "...\n",
    "anchors and merge keys": MERGED,
    "bare version": INTERCEPT.replace('"1"', "1"),
    "capital action": INTERCEPT.replace("action: deny", "action: Deny"),
    "spaced rate": INTERCEPT.replace("2/day", "2 / day"),
    "empty rules": INTERCEPT + "  hold:\n    rules:\n",
}


@pytest.mark.usefixtures("clear_of_midnight")
@pytest.mark.parametrize("policy", SAME_POLICY.values(), ids=SAME_POLICY)
def test_a_policy_means_the_same_however_it_was_saved(serve, server, policy):
    session = serve(policy).session()
    assert session.call("pay", cents=100).outcome == "ran"
    assert session.call("pay", cents=101).text.startswith("[POLICY DENIED] Zu groß")
    assert session.call("wipe").outcome == session.call("secret").outcome == "denied"
    assert session.outcomes("echo", 3) == ["ran", "ran", "limited"]
    assert {"wipe", "secret"} & set(session.tools()) == {"wipe"}
    assert server.calls() == ["pay", "echo", "echo"]


@pytest.mark.parametrize(("rate", "seconds"), [("5/min", 60), ("5 / hour", 3600)])
def test_a_rate_may_be_spelled_loosely(serve, rate, seconds):
    session = serve(f"tools:\n  echo:\n    rules:\n      - rate_limit: {rate}\n").session()
    assert session.outcomes("echo", 5) == ["ran"] * 5
    # A new window may have begun meanwhile, but not two.
    refusals = [reply for reply in (session.call("echo") for _ in range(6)) if reply.outcome == "limited"]
    assert 1 <= refusals[0].decision["retryAfterSeconds"] <= seconds


CATEGORIES = ["read", "write", "execute", "destructive", "financial"]


def test_a_denial_is_a_result_that_names_its_rule(serve):
    reply = serve(INTERCEPT).session().call("pay", cents=101)
    assert reply.result["isError"] is True
    assert reply.decision["outcome"] == "denied"
    assert "small payments" in reply.decision["rule"]


def test_default_deny_covers_tools_resources_and_prompts(serve, server):
    session = serve('{default: deny, tools: {echo: {}, "*": {}}, resources: {"file:///public/*": {}}}').session()
    assert [session.call(tool).outcome for tool in ("echo", "Echo", "pay")] == ["ran", "denied", "denied"]
    assert session.request("resources/read", {"uri": "file:///public/readme"}).result["contents"]
    assert session.request("resources/read", {"uri": "file:///private/key"}).error["message"].startswith("[POLICY")
    assert session.request("prompts/get", {"name": "greet"}).error["message"].startswith("[POLICY DENIED]")
    assert (len(server.received("resources/read")), server.received("prompts/get")) == (1, [])


def test_categories_come_from_the_classifier_unless_the_operator_sets_them(start, gateway_file, server):
    policy = {"categories": {name: {"rules": [{"name": name, "action": "deny"}]} for name in CATEGORIES}}
    gateway = start(gateway_file(main=server.entry | {"policy": policy}))
    session = gateway.session()

    def categories(*tools):
        return [session.call(tool).decision["rule"] for tool in tools]

    assert categories("echo", "wipe", "pay") == ["read", "destructive", "financial"]
    # The server lists neither.
    assert categories("list_things", "delete_things") == ["execute", "destructive"]
    with gateway.reloads():
        gateway_file(main=server.entry | {"policy": policy, "categories": {"echo": "financial", "wipe": "write"}})
    assert categories("echo", "ECHO", "wipe") == ["financial", "financial", "write"]
