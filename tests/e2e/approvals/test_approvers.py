"""Rules that say who may approve, and how many must."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import rename_over, tool_call, wait_until, wicket
from harness.approvals import Operator, Webhook
from harness.grants import GrantStateless
from harness.provider import Browser, Provider

pytest_plugins = ["harness.redis", "harness.console"]

AUDIENCE = "https://wicket.example/mcp"
TWO = {"groups": ["approvers"], "count": 2}


def rules(*approvers):
    return {"rules": [{"action": "require_approval"} | ({"approvers": it} if it else {}) for it in approvers]}


@pytest.fixture
def write(folder, server):
    def write(tools, approvals=None, **top):
        servers = {"shop": server.entry | {"policy": {"tools": tools}}}
        config = {"servers": servers, "approvals": {"hold": 0} | (approvals or {})} | top
        rename_over(folder / "gateway.json", json.dumps(config))
        return folder / "gateway.json"

    return write


@pytest.fixture
def operator(tmp_path):
    return Operator(tmp_path / "state")


def hold(client, tool, **arguments):
    return client.call(tool, **arguments).decision["approvalId"]


def test_people_who_sign_in_see_and_decide_what_is_theirs(write, start_console, operator, server):
    tools = {
        "pay": rules(TWO, {"groups": "security"}),
        "echo": rules(None),
        "wipe": rules({"names": "Dee@Example.com"}),
    }
    with Provider() as provider:
        oauth = {"issuer": provider.url, "audience": AUDIENCE}
        console = start_console(write(tools, oauth=oauth, sign_in=provider.sign_in()))
        agents = {name: GrantStateless(console.gateway.url, provider.token(name, AUDIENCE)) for name in ["ann", "cy"]}
        pages = {name: Browser(name).console(console.origin) for name in ["ann", "cy", "dee", "eve", "root", "vic"]}
        pay, own, named = hold(agents["ann"], "pay"), hold(agents["cy"], "echo"), hold(agents["ann"], "wipe")
        seen = {"ann": [pay, named], "cy": [pay, own], "eve": [pay, own]}
        for name, page in pages.items():
            for route in ["/api/queue", "/api/approvals"]:
                assert [it["id"] for it in page.get(route).json()] == seen.get(name, [pay, own, named]), name
        assert pages["ann"].get(f"/api/approvals/{own}").status_code == 404
        assert pages["cy"].get(f"/api/approvals/{named}").status_code == 403

        def decide(name, approval, verb="approve"):
            reply = pages[name].post(f"/api/approvals/{approval}/{verb}", json={})
            return reply.json()["state"] if reply.status_code == 200 else reply.status_code

        shown = pages["cy"].get(f"/api/approvals/{own}").json()
        assert (shown["can_approve"], shown["can_deny"]) == (False, True) and "your own call" in shown["why_not"]
        assert [decide(name, own) for name in ["cy", "dee"]] == [403, "approved"]
        assert [decide(name, named, "deny") for name in ["cy", "root", "dee"]] == [403, 403, "denied"]

        votes = [decide(name, pay) for name in ["ann", "vic", "root", "eve", "eve", "cy"]]
        assert votes == [403, 403, 403, "pending", 409, "pending"]
        assert "still needs the approval of 1 person from the group" in agents["ann"].call("pay").text
        assert server.calls() == []
        assert decide("dee", pay) == "approved"
        assert agents["ann"].call("pay").outcome == "ran"
        operator.run("grant", "revoke", "oauth:dee")
        assert hold(agents["cy"], "echo") != own
    events = operator.audit("--approval", pay, "--kind", "approval")
    assert [(it["outcome"], it["actor"]) for it in events] == [
        ("voted", "oauth:eve"),
        ("voted", "oauth:cy"),
        ("approved", "oauth:dee"),
    ]
    assert [it["approver"] for it in operator.audit("--outcome", "allowed")] == ["oauth:eve, oauth:cy, oauth:dee"]


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_two_gateways_count_each_person_once(request, store, monkeypatch, write, start_console):
    if store == "redis":
        monkeypatch.setenv("WICKET_STATE_DSN", request.getfixturevalue("redis").dsn)
    config = write({"pay": rules({"names": ["admin:ann", "bob", "cy"], "count": 2})})
    first, second = start_console(config), start_console(config)
    ann, bob, dee = (first.api("approver", name) for name in ["ann", "bob", "dee"])
    client = first.gateway.stateless()
    path = f"approvals/{hold(client, 'pay')}/approve"
    both = [ann, type(ann)(second.origin, ann.headers)] * 3
    with ThreadPoolExecutor(6) as pool:
        replies = pool.map(lambda api: api.request("POST", path, {"for": "1h"}).status, both)
        assert sorted(replies) == [200] + [409] * 5
    assert dee.request("POST", path).status == 403 and client.call("pay").outcome == "pending"
    assert not bob.post(path, **{"for": "9h", "any_arguments": True})["standing"]["any_arguments"]
    assert [client.call("pay").outcome for _ in range(2)] == ["ran"] * 2
    assert client.call("pay", cents=1).outcome == "pending"
    [standing] = ann.get("standing-approvals")
    assert (standing["approver"], standing["arguments"]) == ("admin:ann, admin:bob", "{}")
    assert dee.get("standing-approvals") == []

    write({"pay": rules({"names": ["admin:ann", "bob", "cy"], "count": 3})})
    wait_until(lambda: client.call("pay").outcome == "pending", "the changed rule")


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_nothing_runs_on_the_vote_of_a_revoked_admin(request, store, monkeypatch, write, start_console, operator):
    if store == "redis":
        monkeypatch.setenv("WICKET_STATE_DSN", request.getfixturevalue("redis").dsn)
    console = start_console(write({"pay": rules({"count": 2}), "echo": rules(None), "wipe": rules(None)}))
    client, ann, bob = console.gateway.stateless(), console.api("approver", "ann"), console.api("approver", "bob")
    half, once, standing = (hold(client, tool) for tool in ["pay", "echo", "wipe"])
    others = hold(client, "echo", text="bob's")
    for api, approval, terms in [(ann, half, {}), (ann, once, {}), (ann, standing, {"for": "1h"}), (bob, others, {})]:
        api.post(f"approvals/{approval}/approve", **terms)
    assert client.call("wipe").outcome == "ran"

    console.admins.run("revoke", "ann")
    assert bob.get("queue") == bob.get("standing-approvals") == []
    assert bob.request("POST", f"approvals/{half}/approve").status == 409
    assert {hold(client, tool) for tool in ["pay", "echo", "wipe"]}.isdisjoint([half, once, standing])
    assert client.call("echo", text="bob's").outcome == "ran"
    ended = {it["approval"]: it["detail"] for it in operator.audit("--outcome", "withdrawn")}
    assert ended == dict.fromkeys([half, once, standing], "its approver admin:ann was revoked")


def test_the_terminal_and_the_client_count_as_nobody_in_particular(write, start_console, operator):
    tools = {"pay": rules({"count": 2, "allow_caller": True}), "echo": rules({"allow_caller": True})}
    with Webhook() as webhook:
        hook = {"url": webhook.url, "secret": "a key that only the two ends know"}
        console = start_console(write(tools, {"ask_client": True, "webhook": hook}))
        client, ann = console.gateway.stateless(), console.api("approver", "ann")
        held = client.converse(tool_call("pay"), lambda it: pytest.fail(f"it asked {it}"))
        assert "approval of 2 people" in held.text and "wicket approvals approve" not in held.text
        approval = held.decision["approvalId"]
        ann.post(f"approvals/{approval}/approve")
        assert "Needs: `" in json.loads(wait_until(webhook.accepted, "the webhook")[0].body)["text"]
        webhook.shutdown()
    refused = wicket("approvals", "approve", approval, "--state-dir", operator.state)
    assert refused.returncode == 1 and "an OS user or a client does not count" in refused.stderr
    assert "approved   admin:ann\n  needs      1 person\n" in operator.run("approvals", "show", approval)
    assert "denied by os:" in operator.run("approvals", "deny", approval)
    assert client.converse(tool_call("echo"), lambda _: {"action": "accept"}).outcome == "ran"


def test_a_case_checks_the_approvers_that_a_policy_inherits(folder):
    (folder / "base.json").write_text(json.dumps({"tools": {"pay": rules(TWO)}}))
    (folder / "policy.json").write_text(
        json.dumps({"extends": "./base.json", "tools": {"pay": rules({"names": "kim"})}})
    )
    assert "approvers: {groups: [approvers], count: 2}" in wicket("policy", "show", folder / "policy.json").stdout
    expected = [[{"names": "kim"}, TWO], TWO, []]
    cases = [{"tool": "pay", "expect": {"outcome": "asked", "approvers": it}} for it in expected]
    (folder / "cases.json").write_text(json.dumps({"policy": "policy.json", "cases": cases}))
    assert "1 passed, 2 failed" in wicket("test", folder / "cases.json").stdout


def test_a_variable_among_the_approvers_is_a_mistake(folder):
    (folder / "policy.json").write_text(json.dumps({"tools": {"pay": rules({"groups": ["${TEAM}"]})}}))
    done = wicket("validate", "-c", folder / "policy.json")
    assert "a policy has no variables" in done.stdout + done.stderr
