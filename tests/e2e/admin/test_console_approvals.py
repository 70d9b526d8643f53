"""Reading and deciding held calls in the console, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness import wait_until, wicket
from harness.audit import audit
from harness.browser import button, cards, go, shows
from harness.console import Api
from harness.grants import Grants, GrantStateless, bearer

pytest_plugins = ["harness.console", "harness.browser", "harness.redis"]

NARROW = {"width": 320, "height": 640}
ASK = {"rules": [{"action": "require_approval", "reason": "It needs a look."}]}
FILE = "".join(f"line {number:05} of a rather long file, okay\n" for number in range(1400))
SET_HIDDEN = """hidden => {
    Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
    document.dispatchEvent(new Event("visibilitychange"));
}"""
# For each short value: its key, and whether it starts on the key's last row, to its right.
PLACES = """block => Array.from(block.querySelectorAll(".value"), (value) => {
    const rows = (node) => {
        const range = new Range();
        range.selectNodeContents(node);
        return Array.from(range.getClientRects()).filter((it) => it.width > 0);
    };
    const [end, start] = [rows(value.previousSibling).at(-1), rows(value)[0]];
    return [value.previousSibling.textContent, Math.abs(end.top - start.top) < 2 && start.left >= end.right - 1];
})"""
# Only the first row of a line has a mark, and it stands where no text does.
MARGIN = """line => {
    const [own, mark] = [getComputedStyle(line), getComputedStyle(line, "::before")];
    return {
        wraps: line.offsetHeight > 2 * parseFloat(own.fontSize),
        mark: mark.content,
        isInTheMargin: mark.position === "absolute" && parseFloat(mark.right) > line.clientWidth,
    };
}"""


@pytest.fixture
def config(folder, server):
    policy = {"tools": {"pay": ASK, "echo": ASK | {"limits": [{"max": 1, "window": 3600}]}}}
    settings = {"servers": {"shop": server.configure().entry | {"policy": policy}}, "approvals": {"hold": 0}}
    (folder / "gateway.json").write_text(json.dumps(settings))
    return folder / "gateway.json"


@pytest.fixture
def console(start_console, config):
    return start_console(config)


@pytest.fixture
def expected_statuses():
    return {401, 409, 503}


def new_agent(console, name):
    return GrantStateless(console.gateway.url, Grants(console.gateway.state).create(name))


def hold(page, agent, tool="pay", **arguments):
    return page.locator(f'[data-approval="{agent.call(tool, **arguments).decision["approvalId"]}"]')


def lines(within):
    """The margin's mark and the text of each line that can be seen."""
    expect(within.locator(".line").first).to_be_visible()
    return within.locator(".line:visible").evaluate_all(
        "all => all.map((it) => it.dataset.mark + '|' + it.textContent)"
    )


def test_a_call_reads_as_what_will_run(visit, console):
    page, agent = visit("approver", viewport=NARROW), new_agent(console, "coder")
    options = {"skip_final_snapshot": True, "deletion_protection": False}
    deep = {"a": {"b": {"c": {"d": {"e": {"f": options | {"id": "prod"}}}}}}}
    nested = hold(page, agent, db={"options": options}, deep=deep)
    script = 'echo "' + "wide " * 30 + '"\nrm -rf /\u202e\r\n"path": "a\\nb"'
    text = hold(page, agent, script=script, **{'x": 1,\n"y': 2**53 + 1})
    edit = hold(page, agent, edits=[{"oldText": "a\nb\n+ c\nd", "newText": "a\n- B\n+ c\nd\n"}])
    big = hold(page, agent, content=FILE + "\u200b", path="notes.txt", many=list(range(500)))
    patch = hold(page, agent, old_string=FILE, new_string=FILE.replace("00700", "seven"))
    inner = hold(page, agent, files=[{"a": "x\n" * 14, "b": "y\n" * 14, "c": "z\n" * 14, "path": "/etc/passwd"}])
    expect(inner.get_by_text('"/etc/passwd"')).to_be_visible()

    for width in (800, 390, 320):
        page.set_viewport_size(NARROW | {"width": width})
        places = nested.locator(".json").evaluate(PLACES)
        assert places == [[f'"{key}": ', True] for key in [*options, *options, "id"]], width

    first, _, third = script.split("\n")
    assert lines(text) == [f"1|{first}\n", "2|rm -rf /\\u{202e}\\r\n", f"3|{third}\n"]
    assert text.locator(".line").first.evaluate(MARGIN) == {"wraps": True, "mark": '"1"', "isInTheMargin": True}
    expect(text.locator("mark")).to_have_text([r"\u{202e}\r"])
    expect(text.locator(".key")).to_have_text([r'"x\": 1,\n\"y":', '"script":'])
    expect(text.locator(".value")).to_have_text(str(2**53 + 1))
    assert lines(edit) == ["1|a\n", "−|b\n", "+|- B\n", "3|+ c\n", "4|d\n", "+|\n"]  # noqa: RUF001

    expect(big.locator(".key").first).to_have_text('"path":')
    folds = [re.compile('"many": 500 items'), '"content": 1,401 lines, 54.6 KB has invisible characters']
    expect(big.locator("summary:visible")).to_have_text(folds)
    assert big.bounding_box()["height"] < 1500
    expect(big.locator("footer")).to_contain_text(f"pay on shop for coder · {big.get_attribute('data-approval')}")
    big.locator("summary").last.click()
    assert [line.split("|")[1] for line in lines(big)[:-1]] == FILE.splitlines(keepends=True)
    expect(patch.locator("summary")).to_have_text(["694 unchanged lines", "694 unchanged lines"])
    expect(patch.locator("del, ins")).to_contain_text(["00700", "seven"])
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"]


def test_thirty_calls_can_be_scanned_and_a_revoked_approver_is_named_as_the_cause(visit, console):
    page, agents = visit("approver"), [new_agent(console, name) for name in ["coder", "mailer"]]
    held = [hold(page, agents[number % 2], content=FILE, path=f"{number}.txt") for number in range(30)]
    expect(cards(page)).to_have_count(30)
    assert max(cards(page).evaluate_all("all => all.map((it) => it.offsetHeight)")) < 300
    expect(held[-1].get_by_text('"29.txt"')).to_be_visible()

    console.api("approver", "ann").post(f"approvals/{held[0].get_attribute('data-approval')}/approve")
    expect(held[0]).to_contain_text("Not run yet")
    console.admins.run("revoke", "ann")
    expect(held[0]).to_contain_text("It never ran. The approval ended: its approver admin:ann was revoked.")


def test_only_the_call_in_view_is_decided(visit, console):
    page, coder, mailer = visit("approver"), new_agent(console, "coder"), new_agent(console, "mailer")
    first, second, *_ = [hold(page, coder, cents=cents) for cents in range(6)]
    button(first, "Deny").click()
    expect(first).to_contain_text("Denied by")
    place = button(second, "Approve").bounding_box()
    page.evaluate(SET_HIDDEN, True)
    other = hold(page, mailer)
    expect(page).to_have_title("(6) Wicket")
    page.evaluate(SET_HIDDEN, False)
    expect(button(second, "Approve")).to_be_enabled()
    assert button(second, "Approve").bounding_box() == place

    second.focus()
    second.evaluate("card => scrollBy(0, card.getBoundingClientRect().bottom - 50)")
    page.keyboard.press("a")
    assert second.get_attribute("aria-busy") is None and second.bounding_box()["y"] > 53
    page.keyboard.press("a")
    expect(second).to_contain_text("Approved by")

    page.get_by_label("Agent").select_option("mailer")
    shows(page, "Showing 1 of 5 calls")
    expect(cards(page).locator("visible=true")).to_have_count(1)
    expect(button(other, "Deny")).to_be_enabled()
    page.get_by_role("heading", name="Approvals").focus()
    page.keyboard.type("jd")
    expect(other).to_contain_text("Denied by")

    go(page, "Activity")
    expect(page).to_have_title("(4) Wicket")
    page.evaluate(SET_HIDDEN, True)
    hold(page, mailer, cents=1)
    expect(page).to_have_title("(5) Wicket")


def test_a_card_tells_how_its_decision_and_its_call_went(visit, console, server):
    page, agent, api = visit("approver", "ann"), new_agent(console, "coder"), console.api()
    retried, limited, ended = hold(page, agent), hold(page, agent, "echo", n=1), hold(page, agent, cents=1)
    other, undecided = hold(page, agent, "echo", n=2), hold(page, agent, cents=2)
    sent = []
    page.route(re.compile("/approve$"), lambda route: sent.append(route))
    button(retried, "Approve").click()
    expect(retried).to_contain_text("Approving…")
    expect(button(retried, "Deny")).to_be_disabled()
    wait_until(lambda: page.evaluate("true") and sent, "the decision")
    sent[0].fulfill(status=503, json={"error": "the store is away"})
    expect(retried.get_by_role("alert")).to_have_text("the store is away")
    for card in (retried, limited, ended, other):
        api.post(f"approvals/{card.get_attribute('data-approval')}/approve")
    expect(retried).to_contain_text("Not run yet. It waits for the agent to retry")
    expect(retried).not_to_contain_text("the store is away")

    replies = [agent.call("pay"), agent.call("echo", n=2), agent.call("echo", n=1)]
    assert [reply.outcome for reply in replies] == ["ran", "ran", "limited"]
    expect(retried).to_contain_text("It ran.")
    expect(limited).to_contain_text("Not run yet. Its last try ended as limited.")
    api.post("grants/coder/revoke")
    for card in (ended, undecided):
        expect(card).to_contain_text("It will not run: its grant has ended.")
    assert server.calls() == ["pay", "echo"]


def test_a_new_sign_in_ends_the_old_one_and_its_tab_decides_nothing(visit, console):
    old = visit()
    # Like a frozen tab, it does not hear of the other.
    old.add_init_script("addEventListener('storage', (event) => event.stopImmediatePropagation())")
    old.goto(f"{console.origin}/#token={console.token('approver', 'ann')}")
    card = hold(old, new_agent(console, "coder"))
    expect(button(card, "Approve")).to_be_enabled()
    [cookie], proof = old.context.cookies(), old.evaluate("Object.values(localStorage)[0]")
    ann = Api(console.origin, {"Cookie": f"{cookie['name']}={cookie['value']}", "X-Wicket-Console": proof})
    assert ann.get("session")["name"] == "ann"
    queue = ann.get("queue")
    old.route("**/api/queue", lambda route: route.fulfill(json=queue))
    old.route("**/api/standing-approvals", lambda route: route.fulfill(json=[]))

    new = old.context.new_page()
    new.goto(f"{console.origin}/#token={console.token('approver', 'bob')}")
    expect(new.locator(".who")).to_contain_text("bob")
    assert ann.request("GET", "session").status == 401
    button(card, "Approve").click()
    shows(old, "Another tab has signed in as bob")
    assert audit(console.gateway.state, "--kind", "approval") == []
    old.unroute_all()
    button(old, "Continue as bob").click()
    button(card, "Approve").click()
    shows(old, "Approved by admin:bob")
    button(new, "Sign out").click()
    expect(old.get_by_label("Admin token")).to_be_visible()


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_the_call_of_an_expired_grant_cannot_be_decided(start_console, config, request, store):
    flags = request.getfixturevalue("redis").flags if store == "redis" else []
    console = start_console(config, *flags)
    state = flags or ["--state-dir", console.gateway.state]
    admin = json.loads(wicket("admin", "create", "ann", "--role", "admin", "--json", *state).stdout)
    api = Api(console.origin, bearer(admin["token"]))
    agent = GrantStateless(console.gateway.url, api.post("grants", name="brief")["token"])
    approval = agent.call("pay").decision["approvalId"]
    assert len(api.get("queue")) == 1 and not api.get(f"approvals/{approval}")["grant_ended"]
    api.post("grants/brief/rotate", expires="1s")
    wait_until(lambda: api.get("queue") == [], "the grant's expiry")
    assert api.get(f"approvals/{approval}")["grant_ended"]
    assert api.request("POST", f"approvals/{approval}/approve", {}).status == 409
    assert "expired" in wicket("approvals", "approve", approval, *state).stderr

    agent.token = api.post("grants/brief/rotate", expires="1h")["token"]
    api.post(f"approvals/{approval}/approve")
    assert agent.call("pay").outcome == "ran"
    wait_until(lambda: api.get(f"approvals/{approval}")["last_try"]["result"] == "ok", "the call's result")
