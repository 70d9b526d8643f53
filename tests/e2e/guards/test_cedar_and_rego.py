"""The `cedar` and `rego` plugins. One file, so that each large component is compiled once."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness import rename_over, wicket
from harness.approvals import Operator

LANGUAGES = ["cedar", "rego"]
# The same policy in both: `pay` asks above 100 and is denied above 1000, and `wipe` is never allowed.
SHOP = {
    "cedar": """permit(principal, action, resource == Tool::"echo");
permit(principal, action, resource == Tool::"pay") when { resource.arg_n <= 1000 };
@ask("A large payment.")
permit(principal, action, resource == Tool::"pay") when { resource.arg_n > 100 && resource.arg_n <= 1000 };
""",
    "rego": """package wicket
allow if input.tool == "echo"
allow if { input.tool == "pay"; input.arguments.n <= 1000 }
ask contains "A large payment." if { input.tool == "pay"; input.arguments.n > 100; input.arguments.n <= 1000 }
""",
}
BY_NAME = {
    "cedar": 'permit(principal, action, resource == Tool::"echo");',
    "rego": 'package wicket\nallow if input.tool == "echo"',
}
BROKEN = {
    "cedar": "// é\n\npermit(principal, action, resource);\npermit(principal, action, resource) when { 1 + };\n",
    "rego": "package wicket # é\n\nallow if input.tool == 1\nallow if { false; crypto.nothing(1) }\n",
}


@pytest.fixture
def run(folder):
    def run(language, config, *cases):
        file = {"plugins": [{"use": language, "config": config}], "cases": cases or [tool("a", "allowed")]}
        (folder / "cases.json").write_text(json.dumps(file))
        return wicket("test", folder / "cases.json")

    return run


@pytest.fixture
def check(run):
    def check(language, config, *cases):
        done = run(language, {"policy": config} if isinstance(config, str) else config, *cases)
        assert f"{len(cases)} passed, 0 failed" in done.stdout, done.stdout + done.stderr

    return check


@pytest.fixture
def write(folder, server):
    def write(language, policy, **entry):
        rename_over(folder / f"policy.{language}", policy)
        plugin = {"use": language, "config": {"file": f"policy.{language}"}} | entry
        file = {"servers": {"shop": server.entry}, "plugins": [plugin], "approvals": {"hold": 0}}
        (folder / "gateway.json").write_text(json.dumps(file))
        return folder / "gateway.json"

    return write


def tool(name, expect, arguments=None, **more):
    return {"tool": name, "arguments": arguments or {}, "expect": expect} | more


def ends(outcome, rule, message=None):
    return {"outcome": outcome, "rule": rule} | ({"message": message} if message else {})


def test_cedar_takes_toolhives_file_and_request(check, folder):
    call = 'action == Action::"call_tool"'
    policies = [
        f'permit(principal == Client::"root", {call}, resource in MCP::"server");',
        f'permit(principal in THVGroup::"staff", {call}, resource)'
        " when { resource has readOnlyHint && resource.readOnlyHint };",
        f'permit(principal, {call}, resource == Tool::"data")'
        ' when { principal.claim_roles.contains("analyst") && resource.arg_level <= context.claim_level };',
        f"permit(principal, {call}, resource)"
        " when { resource has owner && resource.owner == principal.claim_sub && resource.hasTag(resource.name) };",
        'permit(principal, action, resource == Tool::"pay") when { context.arg_n.lessThanOrEqual(decimal("100.0")) };',
        'permit(principal, action, resource == Tool::"bulk")'
        " unless { context has arg_ids_present && context.arg_ids_present };",
        'permit(principal, action, resource == Tool::"send") when { principal.claimset_scope.contains("mail") };',
        'permit(principal, action == Action::"get_prompt", resource == Prompt::"greeting");',
        'permit(principal, action == Action::"read_resource", resource == Resource::"https://Example.com");',
    ]
    entities = [
        {"uid": "Tool::mine", "attrs": {"owner": "ann"}, "tags": {"mine": 1}},
        {"uid": {"type": "THVGroup", "id": "ops"}, "parents": [{"type": "THVGroup", "id": "staff"}]},
    ]
    section = {"policies": policies, "entities_json": json.dumps(entities), "multi_valued_claims": ["scope"]}
    (folder / "authz.json").write_text(json.dumps({"version": "1.0", "type": "cedarv1", "cedar": section}))
    ann = {"sub": "ann", "groups": ["ops"], "roles": ["analyst"], "level": 2, "scope": "read mail"}
    reads = {"name": "look", "annotations": {"readOnlyHint": True}}
    check(
        "cedar",
        {"file": "authz.json"},
        tool("any", "allowed", claims={"sub": "root"}),
        tool("any", "allowed", grant="root"),
        tool("any", "hidden", claims=ann),
        tool("look", "allowed", claims=ann, definition=reads),
        tool("look", "hidden", definition=reads),
        tool("data", "allowed", {"level": 2}, claims=ann),
        tool("data", "allowed", {"level": 2.0}, claims=ann),
        tool("data", ends("denied", "default"), {"level": 3}, claims=ann),
        tool("data", "hidden", {"level": 1}, claims=ann | {"roles": []}),
        tool("mine", "allowed", claims=ann),
        tool("mine", "hidden", claims={"sub": "bob"}),
        *(tool("pay", "allowed", {"n": n}) for n in [100, 99.99999, -5, 1e-7, 0]),
        *(tool("pay", "denied", {"n": n}) for n in [101, 100.00001, 1e30, "1"]),
        tool("bulk", "allowed", {"ids": 1}),
        tool("bulk", "denied", {"ids": [1], "ids_present": False}),
        tool("send", "allowed", claims=ann),
        tool("send", "hidden", claims={"scope": "mailbox"}),
        {"prompt": "greeting", "expect": "allowed"},
        {"prompt": "other", "expect": "hidden"},
        {"resource": "https://Example.com", "expect": "allowed"},
        {"resource": "https://example.org", "expect": "hidden"},
    )


def test_cedar_has_more_context_and_annotations(check):
    policy = """
    permit(principal, action, resource) unless { resource == Tool::"drop" };
    @id("kept") @reason("Orders are kept.") forbid(principal, action, resource == Tool::"delete");
    @id("money") @ask forbid(principal, action, resource) when { context.category == "financial" };
    @id("night") forbid(principal, action, resource) when { context.time.toTime() >= duration("18h") };
    forbid(principal, action, resource) when { context.server == "prod" };
    forbid(principal, action, resource == Tool::"mail") when { context.arguments.to.contains("all") };
    forbid(principal, action, resource == Tool::"own") unless { context.arguments.who == principal };
    """
    check(
        "cedar",
        policy,
        tool("delete", ends("denied", "kept", "Orders are kept.")),
        tool("a", ends("asked", "money"), category="financial"),
        tool("drop", "denied", category="financial"),
        tool("a", "hidden", server="prod"),
        tool("mail", "allowed", {"to": ["ann", None]}),
        tool("mail", ends("denied", "policy5"), {"to": ["ann", "all"]}),
        tool("mail", ends("denied", "policy5", "cannot be evaluated")),
        tool("own", "denied", {"who": {"__entity": {"type": "Client", "id": "local"}}}),
        tool("a", "allowed", time="2026-03-02T17:59:59Z"),
        tool("a", ends("denied", "night"), after="1s"),
    )


def test_cedar_reaches_entities_through_attributes_and_by_name(check):
    entities = [
        {"uid": "Tool::a", "attrs": {"team": {"__entity": {"type": "Team", "id": "ops"}}}},
        {"uid": "Team::ops", "attrs": {"lead": {"__entity": {"type": "Client", "id": "ann"}}}},
        {"uid": "Client::ann", "parents": ["Team::leads"]},
        {"uid": "Team::leads", "parents": ["Team::staff"]},
        {"uid": "Shop::main", "attrs": {"order": {"n": 1}}},
    ]
    policy = """permit(principal, action, resource)
    when { resource.team.lead in Team::"staff" && context.arguments == Shop::"main".order };"""
    config = {"policy": policy, "entities": entities}
    check("cedar", config, tool("a", "allowed", {"n": 1}), tool("a", "denied", {"n": 1, "more": 2}))


def test_rego_answers(check):
    policy = """package wicket
    import input.arguments as args
    allow if input.tool in data.open
    allow if { input.tool == "mine"; input.caller.claims.team == "ops"; input.caller.subject == "ann" }
    allow if { input.tool == "day"; time.clock([input.time, "Asia/Tokyo"])[0] == 18; time.now_ns() == input.time }
    allow if { input.tool == "net"; net.cidr_contains("10.0.0.0/8", args.ip); regex.match(`(?i)^A\\d$`, args.id) }
    allow if { input.prompt == "greeting"; input.server == "server" }
    allow := "yes" if { input.tool == "odd"; args.x }
    deny contains {"rule": "kept", "message": "Orders are kept."} if input.tool == "delete"
    deny contains sprintf("%d is too much", [args.n]) if { input.tool == "pay"; too_much(args.n) }
    too_much(n) if n > 9007199254740992
    ask if input.category == "financial"
    charges contains {"counter": "spend", "amount": object.get(args, "n", null), "max": 10, "window": "1h"} if {
        input.tool == "pay"
    }
    """
    check(
        "rego",
        {"policy": policy, "data": {"open": ["pay", "delete"]}},
        tool("other", "hidden"),
        tool("mine", "allowed", claims={"sub": "ann", "team": "ops"}),
        tool("mine", "hidden", claims={"sub": "bob", "team": "ops"}),
        tool("day", "allowed"),
        tool("day", ends("denied", "default"), after="1h"),
        tool("net", "allowed", {"ip": "10.1.1.1", "id": "a1"}),
        tool("net", ends("denied", "error", "line 6"), {"ip": "x"}),
        tool("odd", ends("denied", "error", "`allow`"), {"x": True}),
        tool("delete", ends("denied", "kept", "Orders are kept."), category="financial"),
        tool("other", ends("asked", "ask"), category="financial"),
        tool("pay", ends("denied", "deny", "9007199254740993 is"), {"n": 9007199254740993}),
        *(tool("pay", ends("denied", "error", "`amount`"), {"n": n}, category="read") for n in [-1, 0.5, None]),
        tool("pay", "allowed", {"n": 5}, category="read", repeat=2),
        tool("pay", ends("limited", "spend"), {"n": 1}, category="read"),
        tool("pay", "allowed", {"n": 1}, category="read", grant="other"),
        {"prompt": "greeting", "expect": "allowed"},
        {"resource": "file:///a", "expect": "hidden"},
    )


@pytest.mark.parametrize("head", ["deny[m] { m := ", "deny[m] if { m := ", "deny := m if { m := "])
def test_rego_takes_each_way_to_write_a_message(check, head):
    policy = f'package wicket\ndefault allow = true\n{head}"No."; input.tool == "b" }}'
    check("rego", policy, tool("a", "allowed"), tool("b", ends("denied", "deny", "No.")))


@pytest.mark.parametrize("language", LANGUAGES)
def test_another_spelling_gets_nothing_past_a_denial(check, language):
    policy = {
        "cedar": """permit(principal, action, resource);
        forbid(principal, action, resource == Tool::"wipe");
        forbid(principal, action, resource == Resource::"file:///key");
        forbid(principal, action, resource) when { resource has uri && resource.uri like "file:///etc/*" };
        forbid(principal, action, resource == Tool::"run") when { resource has arg_mask && resource.arg_mask };
        forbid(principal, action, resource == Tool::"run")
        when { context.arguments has how.force && !(context.arguments has dry) };""",
        "rego": """package wicket
        allow := true
        deny if input.tool == "wipe"
        deny if input.resource == "file:///key"
        deny if startswith(input.resource, "file:///etc/")
        deny if { input.tool == "run"; object.get(input.arguments, "mask", false) }
        deny if { input.tool == "run"; all := input.arguments; all.how.force; not all.dry }""",
    }[language]
    tricks = [
        {"Mask": True},
        {"ma\u017f\u212a": True},
        {"mask": False, "MASK": True},
        {"how": {"Force": True}},
        {"HOW": {"FORCE": True}},
        {"how": {"Force": True}, "Dry": True},
    ]
    uris = ["file:///tmp/../etc/passwd", "file:///%65tc/passwd", "file:///key?x", "FILE:///KEY"]
    check(
        language,
        policy,
        tool("run", "allowed", {"mask": False, "how": {"force": True}, "dry": True}),
        *(tool("run", ends("denied", "arguments", "could be taken for"), each) for each in tricks),
        tool("other", "allowed", {"Mask": True}),
        tool("WIPE", "denied"),
        {"resource": "file:///tmp/a%20b", "expect": "allowed"},
        *({"resource": uri, "expect": "denied"} for uri in uris),
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_rule_named_default_also_binds_another_spelling(check, language):
    policy = {
        "cedar": """permit(principal, action, resource == Tool::"Wipe");
        @id("default") forbid(principal, action, resource == Tool::"wipe");""",
        "rego": """package wicket
        allow if input.tool == "Wipe"
        deny contains {"rule": "default", "message": "Never."} if input.tool == "wipe"
        """,
    }[language]
    check(language, policy, tool("Wipe", "denied"))


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_error_shows_its_line(run, folder, language):
    text = BROKEN[language]
    (folder / "broken").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    error = run(language, {"file": "broken"}).stderr
    assert "broken:4:" in error and text.splitlines()[3] in error, error

    block = "".join(f"        {line}\n" for line in text.splitlines())
    head = f"cases: [{{tool: a, expect: allowed}}]\nplugins:\n  - use: {language}\n    config:\n      policy: |\n"
    (folder / "inline.yaml").write_text(head + block)
    column = 9 + text.splitlines()[3].index({"cedar": "}", "rego": "crypto"}[language])
    assert f"inline.yaml:9:{column}" in wicket("test", folder / "inline.yaml").stderr


@pytest.mark.parametrize(
    ("language", "config", "error"),
    [
        ("cedar", {}, "there is no policy"),
        ("cedar", {"file": "absent.cedar"}, "cannot read"),
        ("cedar", {"file": "policy.rego", "policy": "x"}, "also given by `file`"),
        ("cedar", {"policy": "permit(principal == ?principal, action, resource);"}, "template"),
        ("cedar", {"policy": BY_NAME["cedar"], "entities": [{"uid": 1}]}, "uid"),
        ("rego", {"file": "policy.rego"}, "the package must be `wicket`"),
        ("rego", {"policy": "package wicket\nallow if http.send({})"}, "`http.send` is not available"),
        ("rego", {"policy": "package wicket\nallow if nobody == 1"}, "nobody"),
    ],
)
def test_what_is_refused_at_load(run, folder, language, config, error):
    (folder / "policy.rego").write_text("package other\nallow := true")
    done = run(language, config)
    assert done.returncode == 1 and error in done.stderr, done


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_gateway_lists_asks_swaps_and_replays(start, write, folder, language):
    config, file = write(language, "\ufeff" + SHOP[language].replace("\n", "\r\n")), folder / f"policy.{language}"
    gateway = start(config)
    client = gateway.session()
    assert sorted(client.tools()) == ["echo", "pay"]
    assert [client.call("pay", n=n).outcome for n in [1, 2000, 500]] == ["ran", "denied", "pending"]
    Operator(gateway.state).approve()
    assert [client.call("pay", n=500).outcome, client.call("pay", n=600).outcome] == ["ran", "pending"]

    # An approval does not outlast a change to the rule that asked.
    Operator(gateway.state).approve()
    with gateway.reloads():
        rename_over(file, SHOP[language].replace("> 100", "> 200"))
    assert client.call("pay", n=600).outcome == "pending"

    with gateway.reloads():
        rename_over(file, BY_NAME[language])
    assert [client.tools(), client.call("echo").outcome] == [["echo"], "ran"]
    gateway.stop()

    # The log has no arguments, which only one of the policies reads.
    def needs(policy):
        done = wicket("replay", "-c", write(language, policy), "--state-dir", gateway.state, "--json")
        return {each["needs"] for each in json.loads(done.stdout)["cannot_be_judged"]}

    assert (needs(BY_NAME[language]), needs(SHOP[language])) == (set(), {"arguments"})

    # Nor has it the claims of a caller who had a token.
    [log] = [each for each in gateway.state.iterdir() if each.read_bytes().startswith(b"SQLite")]
    with closing(sqlite3.connect(log)) as db, db:
        db.execute("UPDATE audit SET grant_name = 'oauth:ann'")
    by_claim = {
        "cedar": 'permit(principal in THVGroup::"ops", action, resource);',
        "rego": "package wicket\nallow if input.caller.claims.ops",
    }
    assert (needs(BY_NAME[language]), needs(by_claim[language])) == (set(), {"claims"})


@pytest.mark.parametrize("language", LANGUAGES)
def test_in_shadow_it_changes_nothing(start, write, language):
    gateway = start(write(language, BY_NAME[language], mode="shadow"))
    client = gateway.session()
    assert "wipe" in client.tools() and client.call("wipe").outcome == "ran"
    gateway.stop()
    assert any(language in str(tuple(row)) and "hide" in str(tuple(row)) for row in gateway.audit())


def test_nothing_slips_past_a_forbid(check):
    policy = """
    permit(principal, action, resource);
    @id("wipe") forbid(principal, action, resource == Tool::"Wipe");
    forbid(principal in THVGroup::"guests", action, resource == Tool::"pay");
    forbid(principal, action, resource == Tool::"set") when { resource.arg_mode == "locked" };
    forbid(principal, action, resource == Tool::"sum") when { context.arguments.xs.contains(decimal("50.0")) };
    """
    check(
        "cedar",
        {"policy": policy, "entities": [{"uid": "Tool::set", "attrs": {"arg_mode": "locked"}}]},
        tool("wipe", "denied"),
        tool("pay", "denied", claims={"groups": "guests"}),
        tool("set", "denied", {"mode": "open"}),
        tool("sum", "denied", {"xs": [50.0]}),
        tool("sum", "allowed", {"xs": [5, 50.5]}),
    )


def test_rego_takes_answers_by_key_and_a_word_that_is_no_name_changes_nothing(check):
    policy = """package wicket
    allow if input.tool in {"Read", "x"}
    allow if input.category == "write"
    deny["no"] if input.tool == "x"
    deny["kept"] if { input.category == "read"; input.arguments.kept }
    ask[k] := input.arguments.n > 100 if { k := "big"; input.tool == "sum" }
    """
    check(
        "rego",
        policy,
        tool("Read", "allowed", category="execute"),
        tool("x", ends("denied", "deny", "no")),
        tool("sum", "asked", {"n": 101}, category="read"),
        tool("sum", ends("denied", "default"), {"n": 1}, category="read"),
    )


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_policy_says_who_must_approve(check, language):
    policy = {
        "cedar": """@ask @approver_groups("a, b") @approver_count("2") permit(principal, action, resource);
@ask @approver_names("[\\"x, y\\"]") @allow_caller forbid(principal, action, resource == Tool::"named");
@ask forbid(principal, action, resource == Tool::"plain");""",
        "rego": """package wicket
ask contains {"approvers": {"groups": {"a", "b"}, "count": 2}}
ask contains {"approvers": {"names": ["x, y"], "allow_caller": true}} if input.tool == "named"
ask contains "Plain." if input.tool == "plain"
""",
    }[language]
    two = {"groups": ["a", "b"], "count": 2}
    required = {"any": [two], "named": [two, {"names": ["x, y"], "allow_caller": True}], "plain": [two, {"count": 1}]}
    cases = [{"tool": name, "expect": {"outcome": "asked", "approvers": each}} for name, each in required.items()]
    check(language, policy, *cases)


def test_a_slip_in_the_approvers_lets_nobody_approve(run, check):
    for annotations, error in [('@ask @approver_group("a")', "unknown annotation"), ("@allow_caller", "needs `@ask`")]:
        done = run("cedar", {"policy": f"{annotations} permit(principal, action, resource);"})
        assert error in done.stdout + done.stderr
    slips = [{"approver": "a"}, *({"approvers": it} for it in ["a", {"groups": []}, {"names": None}, {"count": None}])]
    policy = f"package wicket\nslips := {json.dumps(slips)}\nask contains slips[input.arguments.n]"
    denied = {"outcome": "denied", "message": "in `ask`"}
    check("rego", policy, *({"tool": "a", "arguments": {"n": n}, "expect": denied} for n in range(len(slips))))


def test_approvers_are_not_lost_under_a_key_or_a_near_name(run, check):
    wanted = {"groups": ["finance"], "count": 2}
    policy = f'package wicket\nask["big"] := {json.dumps({"message": "Large.", "approvers": wanted})}'
    check("rego", policy, tool("pay", {"outcome": "asked", "approvers": [wanted]}))
    near = run("cedar", {"policy": '@ask @groups("finance") permit(principal, action, resource);'})
    assert "unknown annotation `@groups`" in near.stderr
