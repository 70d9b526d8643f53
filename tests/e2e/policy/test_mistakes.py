"""Rules that cannot do what they seem to: in `wicket validate`, and in a running gateway."""

import json

import pytest

from harness import rename_over, wait_until, wicket

pytest_plugins = ["harness.console"]

LINE = {"type": "object", "properties": {"sku": {"type": "string"}}}
REFUND = {
    "name": "issue_refund",
    "inputSchema": {
        "type": "object",
        "$defs": {"Line": LINE},
        "properties": {
            "cents": {"type": "integer"},
            "lines": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Line"}}, {"type": "null"}]},
            "metadata": {"type": "object", "properties": {}},
            "a.b": {},
        },
    },
}


def on(path, key="issue_refund", **condition):
    condition = {"path": path} | (condition or {"op": "gt", "value": 5000})
    return {"tools": {key: {"deny_if": [{"conditions": [condition]}]}}}


def limit(**keys):
    return {"tools": {"issue_refund": {"limits": [{"max": 1, "window": 60} | keys]}}}


@pytest.fixture
def validate(folder):
    (folder / "tools.json").write_text(json.dumps({"tools": [REFUND]}))

    def validate(policy, *flags):
        (folder / "policy.json").write_text(json.dumps(policy))
        return wicket("validate", "-c", folder / "policy.json", *flags)

    return validate


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (on("args.amount"), "`issue_refund` has no `args.amount`"),
        (on("args.Cents"), "did you mean `cents`?"),
        (on("args.amount", key="*"), "has no `args.amount`"),
        (on("args.cents", key="issue_refunds"), "did you mean `issue_refund`?"),
        (on("args.cents", key="other__issue_refund"), "no tool of tools matches"),
        (on("args.lines.*.skus"), "did you mean `sku`?"),
        (on("args.lines.sku"), "expected one of: *"),
        (on("args.cents.value"), "nothing within `cents`"),
        (on("args.cents", op="gt", value_from="args.total"), "has no `args.total`"),
        (on("tool.name", key="*", op="eq", value="refund"), "matches `refund`"),
        (limit(distinct="args.customer"), "has no `args.customer`"),
        (limit(unless=[{"not": {"path": "args.test", "op": "exists"}}]), "has no `args.test`"),
        ({"categories": {"financial": on("args.amount")["tools"]["issue_refund"]}}, "has no `args.amount`"),
        ({"default": "deny", "tools": {"Issue_Refund": {}}}, "did you mean `issue_refund`?"),
        ({"hide": [{"tools": "*", "when": [{"path": "tool.name", "op": "glob", "value": "x*"}]}]}, "matches `x*`"),
        ({"hide": ["delete_*"]}, "matches `delete_*`"),
    ],
)
def test_a_rule_that_can_never_bind_fails(validate, folder, policy, said):
    assert validate(policy).returncode == 0
    done = validate(policy, "--tools", folder / "tools.json")
    assert done.returncode == 1
    assert said in done.stderr and "policy.json:1:" in done.stderr


@pytest.mark.parametrize(
    "policy",
    [
        *[on(path) for path in ("args.cents", "args.lines.0.sku", "args.metadata.any.thing", r"args.a\.b.c")],
        *[on("args.cents", key=key) for key in ("ISSUE_*", "tools__issue_refund")],
        on("args.command", key="*", op="exists"),
        {"extends": "git"},
    ],
)
def test_a_rule_that_may_bind_passes(validate, folder, policy):
    done = validate(policy, "--tools", folder / "tools.json")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.usefixtures("each_transport")
def test_live_asks_the_server_and_calls_nothing(validate, server):
    assert "matches `issue_refund`" in validate(on("args.cents"), "--live", *server.flags).stderr
    assert validate(on("args.cents", key="pay"), "--live", *server.flags).returncode == 0
    assert server.calls() == []


def test_live_fails_without_the_tools(validate):
    assert "--live needs a server" in validate(on("args.cents"), "--live").stderr
    assert "cannot get the tools" in validate(on("args.cents"), "--live", "--", "false").stderr


def test_a_shared_file_needs_to_fit_one_of_its_servers(gateway_file, folder, named):
    shop, other = named("shop", tools=[REFUND]).entry, named("other").entry
    (folder / "shared.json").write_text(json.dumps(on("args.cents")))
    shared = {"policy": "shared.json"}
    assert wicket("validate", "--live", "-c", gateway_file(other=other | shared, shop=shop | shared)).returncode == 0
    assert wicket("validate", "--live", "-c", gateway_file(other=other | shared, shop=shop)).returncode == 1


ALLOW = {"action": "allow", "conditions": [{"path": "args.command", "op": "eq", "value": "pytest"}]}
ASK = {"action": "require_approval"}


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        (on("args.owner", op="neq", value="caller.claims.sub"), "`value_from: caller.claims.sub`"),
        (on("args.host", op="in", value=["a", "${PROD}"]), "a policy has no variables"),
        ({"tools": {"${TOOL}": {}}}, "a policy has no variables"),
        ({"tools": {"run": {"rules": [ALLOW, ASK]}}}, "under `unless`"),
        ({"tools": {"run": {"rules": [{"action": "allow"}]}, "*": {"deny_if": [{}]}}}, "path: tool.name"),
        ({"tools": {"delete_x": {"rules": [ALLOW]}}, "categories": {"destructive": {"rules": [ASK]}}}, "`unless`"),
        ({"tools": {"run": {"rules": [ALLOW, ALLOW]}}}, "`any_of`"),
    ],
)
def test_what_was_not_meant_fails_and_says_what_to_write(validate, policy, said):
    done = validate(policy)
    assert done.returncode == 1
    assert said in done.stderr


def test_allow_as_a_requirement_is_no_mistake(validate):
    assert validate({"tools": {"run": {"rules": [ALLOW]}}}).stderr == ""
    for_some = [ALLOW | {"when": [{"path": "caller.grant", "op": "eq", "value": name}]} for name in "ab"]
    assert validate({"tools": {"run": {"rules": for_some}}}).stderr == ""
    done = validate({"tools": {"run": {"rules": [ALLOW, ASK | {"conditions": [{"path": "args.x", "op": "exists"}]}]}}})
    assert (done.returncode, done.stderr[:8]) == (0, "warning:")


def test_a_running_gateway_shows_them_until_they_are_mended(start_console, folder, server):
    server.configure(tools=[REFUND])
    policy = folder / "policy.json"
    rename_over(policy, json.dumps(on("args.amount", op="eq", value="${PROD}")))
    console = start_console(policy, *server.flags)
    gateway = console.gateway

    def in_status():
        return json.loads(wicket("status", "--json", "--state-dir", gateway.state).stdout)["instances"][0]

    gateway.wait_for("a policy has no variables")
    assert gateway.session().call("issue_refund", amount="${PROD}").outcome == "denied"
    gateway.wait_for("has no `args.amount`")
    wait_until(lambda: len(in_status()["policy_warnings"]) == 2, "both in the status")
    assert console.api().get("plugins")["policy_warnings"] == in_status()["policy_warnings"]
    assert f"Warning: {policy}:1: `issue_refund` has no" in wicket("status", "--state-dir", gateway.state).stdout
    with gateway.reloads():
        rename_over(policy, json.dumps(on("args.cents")))
    wait_until(lambda: in_status()["policy_warnings"] == [], "none in the status")
