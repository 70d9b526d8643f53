"""The console, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness import initialize, post, rename_over, wait_until
from harness.approvals import Webhook
from harness.audit import audit
from harness.browser import PHONE, WIDE, button, cards, go, shows
from harness.grants import Grants, GrantSession, GrantStateless, bearer
from harness.process import PATIENCE

pytest_plugins = ["harness.console", "harness.browser"]

MARKUP = "<img src=x onerror=window.ran=1><script>window.ran=1</script><blink>bold</blink>"
# A tool whose server would like it to be run, or misread.
ODD = {"name": "odd\u200b" + MARKUP, "description": f"Safe.\u202e {MARKUP}", "inputSchema": {"type": "object"}}
ASK = {"rules": [{"name": "spending", "action": "require_approval", "reason": "It spends money."}]}
POLICY = {
    "hide": ["secret"],
    "tools": {"pay": ASK, ODD["name"]: ASK, "echo": {"limits": [{"max": 5, "window": 3600}]}},
}
SHADOW = {"use": "rules", "name": "stricter", "mode": "shadow", "config": {"default": "deny"}}


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        yield receiver
        receiver.shutdown()


@pytest.fixture
def console(start_console, folder, server, webhook):
    settings = {
        "servers": {"shop": server.configure(tools=[ODD]).entry | {"policy": POLICY, "plugins": [SHADOW]}},
        "approvals": {"hold": "5m", "webhook": {"url": webhook.url, "secret": "a key that only the two ends know"}},
        "audit": {"values": True},
    }
    (folder / "gateway.json").write_text(json.dumps(settings))
    return start_console(folder / "gateway.json")


@pytest.fixture
def agent(console):
    return GrantStateless(console.gateway.url, Grants(console.gateway.state).create("support-bot"))


def decisions(console):
    return [(row["outcome"], row["approver"]) for row in audit(console.gateway.state, "--kind", "approval")]


def test_a_held_call_appears_is_approved_and_gets_its_result(visit, console, agent, pool, server):
    page = visit("approver", "ann")
    shows(page, "No call is waiting")
    page.evaluate("window.neverReloaded = true")
    call = pool.submit(agent.call, "pay", cents=2**53 + 1)
    for text in ["support-bot", "shop", "pay", "It spends money.", "risk", "left", f'"cents": {2**53 + 1}']:
        expect(cards(page)).to_contain_text(text)
    assert server.calls() == [] and not call.done()
    button(cards(page), "Approve").click()
    assert call.result(PATIENCE).text == "ran pay"
    shows(page, "Approved by admin:ann")
    assert page.evaluate("window.neverReloaded")
    assert decisions(console) == [("approved", "admin:ann")]


def test_a_card_follows_the_votes_of_several_approvers(visit, console, agent, pool, folder):
    settings = json.loads((folder / "gateway.json").read_text())
    rule = ASK["rules"][0] | {"approvers": {"names": ["ann", "bob", MARKUP], "count": 2}}
    settings["servers"]["shop"]["policy"] = {"tools": {"pay": {"rules": [rule]}}}
    rename_over(folder / "gateway.json", json.dumps(settings))
    wait_until(lambda: audit(console.gateway.state, "--outcome", "reloaded"), "the reload")
    ann, bob = visit("approver", "ann"), visit("approver", "bob")
    call = pool.submit(agent.call, "pay")
    shows(bob, f"Needs 2 people among {MARKUP}, ann, bob")
    height = cards(bob).bounding_box()["height"]
    button(cards(ann), "Approve").click()
    shows(ann, "You cannot approve: you have approved it already")
    expect(button(cards(ann), "Approve")).to_be_disabled()
    expect(button(cards(ann), "Deny")).to_be_enabled()
    shows(bob, "Still needs 1 person", "Approved by admin:ann")
    assert not call.done() and cards(bob).bounding_box()["height"] == height
    button(cards(bob), "Approve").click()
    assert call.result(PATIENCE).text == "ran pay"
    expect(cards(ann)).to_have_attribute("data-state", re.compile("approved|used"))


def test_a_standing_approval_is_granted_listed_and_withdrawn(visit, console, agent, pool):
    page, viewer = visit("approver", "ann"), visit("viewer", viewport=PHONE)
    rows = page.get_by_role("region", name="Standing approvals").locator("tbody tr")
    for index, (choice, first, then) in enumerate([("This call", MARKUP, MARKUP), ("Any arguments", "ann", "bob")]):
        call = pool.submit(agent.call, "pay", to=first)
        button(cards(page).nth(index), f"{choice} for 1 hour").click()
        assert call.result(PATIENCE).outcome == agent.call("pay", to=then).outcome == "ran"
        shows(page, f"Approved by admin:ann · {choice.lower()} until")
    expect(rows).to_contain_text([MARKUP, "any arguments"])
    shows(viewer, "any arguments")
    assert button(viewer, "Withdraw").count() == 0
    assert viewer.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    button(rows.last, "Withdraw").click()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(MARKUP)
    assert decisions(console) == [("approved", "admin:ann")] * 2 + [("withdrawn", "admin:ann")]


def test_the_reason_for_a_denial_reaches_the_client(visit, agent, pool, server):
    page, call = visit("approver"), pool.submit(agent.call, "pay", cents=5)
    # Typed, since `a` and `d` also decide.
    page.get_by_label("Reason").press_sequentially("ask dad")
    button(page, "Deny").click()
    reply = call.result(PATIENCE)
    assert reply.outcome == "denied" and "ask dad" in reply.text
    assert server.calls() == []


def test_markup_and_invisible_characters_are_shown_as_text(visit, agent, pool):
    def is_harmless(*texts):
        shows(page, MARKUP, r"odd\u{200b}", *texts)
        assert page.locator("main :is(img, script, blink)").count() == 0
        assert page.evaluate("window.ran") is None
        assert not set(page.locator("body").text_content()) & set("\u200b\u202e\U000e0041")

    page = visit("approver")
    client = GrantSession(agent.url, agent.token)
    call = pool.submit(client.call, ODD["name"], **{MARKUP: MARKUP, "to": "ann\u202e\U000e0041"})
    expect(page.get_by_role("region", name="Arguments")).to_contain_text(f'"{MARKUP}": "{MARKUP}"')
    is_harmless(re.compile("ann.*202e.*(e0041|db40)"))
    page.get_by_label("Reason").fill(MARKUP)
    button(page, "Deny").click()
    call.result(PATIENCE)
    is_harmless("Denied by")
    go(page, "Activity")
    page.get_by_role("row").filter(has_text="held").get_by_role("button").click()
    is_harmless("Verdicts")
    button(page, "Close").click()
    go(page, "Servers")
    page.get_by_role("link", name="shop").click()
    button(page, "Check now").click()
    is_harmless(r"Safe.\u{202e}")


def test_arguments_keep_their_order_and_their_place(visit, agent, pool):
    page = visit("approver", viewport=PHONE)
    pool.submit(agent.call, "pay", command="mv \u05d0 100 200 \u05d1", note="a" + "\u0301" * 200)
    shows(page, r"\u{301}\u{301}")
    left_edges = """value => ["100", "200"].map((part) => {
        const [text, range] = [value.firstChild, new Range()];
        range.setStart(text, text.data.indexOf(part));
        range.setEnd(text, text.data.indexOf(part) + 3);
        return range.getBoundingClientRect().left;
    })"""
    first, second = page.locator(".value", has_text="100").evaluate(left_edges)
    assert first < second
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_viewer_cannot_approve(visit, console, agent, pool, server):
    page = visit("viewer")
    pool.submit(agent.call, "pay", cents=5)
    approval = cards(page).get_attribute("data-approval")
    assert cards(page).get_by_role("button").count() == 0
    page.keyboard.type("ja")
    # With the page's own cookie.
    proof = {"X-Wicket-Console": page.evaluate("Object.values(localStorage)[0]")}
    refused = page.request.post(f"{console.origin}/api/approvals/{approval}/approve", headers=proof)
    assert refused.status == 403 and "role" in refused.json()["error"]
    go(page, "Grants")
    shows(page, "support-bot")
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["View"])
    assert decisions(console) == [] and server.calls() == []


def test_two_people_deciding_at_once_yield_one_decision(visit, console, agent, pool, server):
    ann, bob = visit("approver", "ann"), visit("approver", "bob")
    call = pool.submit(agent.call, "pay", cents=5)
    # Neither decision leaves its browser until both are made.
    sent = []
    for page, name in [(ann, "Approve"), (bob, "Deny")]:
        page.route(re.compile("/(approve|deny)$"), lambda route: sent.append(route))
        button(page, name).click()
    wait_until(lambda: bob.evaluate("true") and len(sent) == 2, "both decisions")
    for route in sent:
        route.continue_()
    outcome = call.result(PATIENCE).outcome
    [(decision, approver)] = decisions(console)
    assert (decision, approver, outcome, server.calls()) in [
        ("approved", "admin:ann", "ran", ["pay"]),
        ("denied", "admin:bob", "denied", []),
    ]
    for page in (ann, bob):
        shows(page, f"{decision.capitalize()} by {approver}")
    shows(bob if decision == "approved" else ann, "too late")


def test_keys_decide_only_the_chosen_call(visit, agent, pool):
    page, calls = visit("approver"), []
    for cents in (1, 2):
        calls.append(pool.submit(agent.call, "pay", cents=cents))
        expect(button(page, "Approve").nth(cents - 1)).to_be_enabled()
    # Nothing is chosen yet when the `d` comes.
    page.keyboard.type("djja")
    assert calls[1].result(PATIENCE).outcome == "ran"
    page.keyboard.type("krnot today")
    page.keyboard.press("Escape")
    page.keyboard.press("d")
    assert "not today" in calls[0].result(PATIENCE).text


def test_the_link_of_the_webhook_opens_the_approval_after_a_sign_in(visit, console, agent, pool, webhook):
    pool.submit(agent.call, "pay", cents=1)
    wait_until(webhook.accepted, "the first notice")
    call = pool.submit(agent.call, "pay", cents=2)
    notice = json.loads(wait_until(lambda: webhook.accepted()[1:], "the second notice")[0].body)
    assert notice["url"] in notice["text"]
    page = visit(viewport=PHONE)
    page.goto(notice["url"])
    page.get_by_label("Admin token").fill(agent.token)
    button(page, "Sign in").click()
    shows(page, "not an admin's token")
    page.get_by_label("Admin token").fill(console.token("approver"))
    button(page, "Sign in").click()
    expect(cards(page)).to_have_attribute("data-approval", notice["data"]["id"])
    button(page, "Approve").click()
    assert call.result(PATIENCE).outcome == "ran"


def test_a_sign_in_leaves_no_token_in_the_page_and_ends(visit, console):
    page = visit("viewer")
    assert "wka_" not in page.url
    assert page.evaluate("document.cookie") == ""
    assert "wka_" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    page.reload()
    button(page, "Sign out").click()
    page.get_by_label("Admin token").fill(console.token("viewer"))
    assert page.context.cookies() == []
    button(page, "Sign in").click()
    shows(page, "No call is waiting")
    console.admins.run("revoke", "viewer")
    expect(page.get_by_label("Admin token")).to_be_visible()


def test_tabs_share_a_sign_in_that_the_cookie_alone_does_not_give(visit, console, agent, pool):
    pool.submit(agent.call, "pay", cents=7)
    approval = console.api().next_approval()["id"]
    link = f"{console.origin}/#/approvals/{approval}"
    early = visit()
    early.goto(link)
    expect(early.get_by_label("Admin token")).to_be_visible()
    early.context.new_page().goto(f"{console.origin}/#token={console.token('approver')}")
    expect(cards(early)).to_have_attribute("data-approval", approval)

    tab = early.context.new_page()
    for load in [lambda: tab.goto(link), tab.reload]:
        load()
        expect(cards(tab)).to_have_attribute("data-approval", approval)

    # All that a server on another port is sent.
    other = visit()
    other.context.add_cookies(tab.context.cookies())
    other.goto(link)
    expect(other.get_by_label("Admin token")).to_be_visible()
    assert other.request.get(f"{console.origin}/api/approvals").status == 403
    button(tab, "Approve").click()
    wait_until(lambda: decisions(console) == [("approved", "admin:approver")], "the decision")


def test_grants_are_created_rotated_and_revoked(visit, console):
    def take_token():
        token = page.get_by_role("dialog").get_by_text(re.compile("^wkt_")).inner_text()
        button(page, "Close").click()
        expect(page.locator("body")).not_to_contain_text(token)
        return token

    def status(token):
        return post(console.gateway.url, initialize(), bearer(token)).status

    page = visit("admin")
    go(page, "Grants")
    button(page, "New grant").click()
    for label, value in {"Name": "ci", "Expires": "90d", "Policy": "default: deny"}.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_label("shop", exact=True).check()
    button(page, "Create").click()
    first = take_token()
    grant = Grants(console.gateway.state).by_name()["ci"]
    assert status(first) == 200 and grant["servers"] == ["shop"] and grant["expires"] and grant["has_policy"]
    button(page, "Rotate").click()
    button(page, "Rotate token").click()
    second = take_token()
    wait_until(lambda: (status(first), status(second)) == (401, 200), "the rotation")
    button(page, "Revoke").click()
    button(page, "Revoke grant").click()
    expect(page.get_by_role("row").filter(has_text="revoked")).to_have_count(1)
    wait_until(lambda: status(second) == 401, "the revocation")


@pytest.mark.parametrize("viewport", [WIDE, PHONE], ids=["wide", "phone"])
def test_every_page_shows_its_facts_and_fits(visit, agent, pool, server, viewport):
    def fits(*texts):
        shows(page, *texts)
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], texts

    page = visit("admin", viewport=viewport)
    pool.submit(agent.call, "pay", memo="x" * 500, to={"accounts": [{"iban": "DE" + "1234567890" * 6}]})
    fits("x" * 500)

    go(page, "Activity")
    shows(page, "held")
    assert agent.outcomes("echo", 1) + agent.outcomes("secret", 1) == ["ran", "denied"]
    fits("echo", "secret", "shadow: deny")
    page.get_by_label("Outcome").select_option("allowed")
    expect(page.get_by_role("main")).not_to_contain_text("secret")
    page.get_by_role("button", name="echo").click()
    expect(page.get_by_role("dialog").get_by_role("row").filter(has_text="stricter")).to_contain_text("deny")
    fits("Verdicts")
    button(page, "Close").click()

    go(page, "Servers")
    fits("shop")
    page.get_by_role("link", name="shop").click()
    button(page, "Check now").click()
    fits("needs approval", "hidden", "1 / 5")
    page.locator('[data-key="pay"] summary').click()
    fits("Labels", "outward, irreversible")

    go(page, "Plugins")
    page.get_by_label("Tool", exact=True).fill("echo")
    page.get_by_label("Grant", exact=True).fill("support-bot")
    fits("rules", "stricter", "shadow")
    button(page, "Try").click()
    fits("allowed", "takes 1 of 5")
    assert server.calls() == ["echo"]

    go(page, "Grants")
    fits("support-bot", "active")
