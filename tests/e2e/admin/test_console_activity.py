"""The Activity page: why a call was stopped, and what is counted."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from playwright.sync_api import expect

from harness import accept, elicitation, rename_over, tool_call, wait_until, wicket
from harness.audit import audit, output
from harness.browser import button, go, shows
from harness.grants import Grants, GrantStateless

pytest_plugins = ["harness.console", "harness.browser", "harness.redis"]

STATUSES = ["allowed", "denied", "limited", "held", "failed", "withheld"]
SECRET = "s3cret-of-the-operator"
POLICY = """
hide: [secret, gone_*]
tools:
  wipe:
    rules:
      - {action: allow}
      - conditions: [{path: args.cents, op: lte, value: MOST}]
        on_deny: That is too much.
  pay: {rules: [{name: shared, action: require_approval}, {name: also, action: require_approval}]}
  other: {rules: [{name: shared, action: deny, reason: Not this one.}]}
  identify: {rules: [{rate_limit: {name: once, max: 1, window: 3600}}]}
  ask: {rules: [{conditions: [{path: args.cents, op: lte, value: MOST}]}]}
"""
CEDAR = """permit(principal, action, resource); // a remark; with a semicolon
@id("no;pe") @reason("Not one.") forbid(principal, action, resource == Tool::"one");
@reason("Not two.") forbid(principal, action, resource == Tool::"two");
forbid(principal, action, resource == Tool::"hidden");
"""


@pytest.fixture
def write(folder, server, probe):
    def write(most=100):
        keyed = {"name": "keyed", "conditions": [{"path": "args.key", "op": "eq", "value": "${KEY}"}], "on_deny": "No."}
        plugins = [
            {"use": "rules", "name": "keys", "config": {"tools": {"locked": {"rules": [keyed]}}}},
            {"use": "rules", "name": "trial", "mode": "shadow", "config": {"hide": ["identify"]}},
            {"use": "cedar", "config": {"policy": CEDAR}},
            {"use": str(probe), "name": "probe", "config": {"interests": ["results"]}},
        ]
        servers = {"shop": server.entry | {"policy": "policy.yaml", "plugins": plugins}}
        rename_over(folder / "policy.yaml", POLICY.replace("MOST", str(most)))
        if not (folder / "gateway.json").exists():
            (folder / "gateway.json").write_text(json.dumps({"servers": servers, "approvals": {"hold": "0s"}}))
        return folder / "gateway.json"

    return write


@pytest.fixture
def console(request, monkeypatch, start_console, write, server):
    if getattr(request, "param", None) == "redis":
        monkeypatch.setenv("WICKET_STATE_DSN", request.getfixturevalue("redis").dsn)
    server.listen()
    return start_console(write(), env={"KEY": SECRET})


def counts(page, rows, **calls):
    expect(page.locator(".totals dd")).to_have_text([str(calls.get(status, 0)) for status in STATUSES])
    expect(page.locator(".total")).to_contain_text(f"{rows} row")
    expect(page.locator(".entries tbody tr")).to_have_count(rows)


@pytest.mark.parametrize("console", ["sqlite", "redis"], indirect=True)
def test_the_page_says_why_and_counts_each_call_once(console, visit, write, server):
    api, state = console.api("approver", "ann"), console.gateway.state
    own = "tools: {mine: {rules: [{action: deny, reason: Not for this grant.}]}}"
    agent = GrantStateless(console.gateway.url, Grants(state).create("bot", policy=own))
    agent.call("wipe", cents=500)
    for tool in ["identify", "identify", "secret", "locked", "mine", "one", "two", "hidden"]:
        agent.call(tool)
    for cents, verb in [(1, "approve"), (2, "deny"), (3, None)]:
        assert [agent.call("pay", cents=cents).outcome for _ in range(2)] == ["pending"] * 2
        if verb:
            api.post(f"approvals/{api.next_approval()['id']}/{verb}", reason=f"I {verb} it")
            agent.call("pay", cents=cents)
    agent.call("echo", probe="panic")
    agent.call("echo", probe_result="deny")
    server.stop()
    agent.call("echo")
    with console.gateway.reloads():
        write(most=999)

    page = visit("approver")
    go(page, "Activity")
    page.get_by_label("Grant").fill("bot")
    page.keyboard.press("Enter")
    counts(page, 23, allowed=2, denied=8, limited=1, held=1, failed=2, withheld=1)
    rows = page.locator(".entries tbody tr")
    expect(rows.filter(has_text="created").locator("[data-label=Who]")).to_contain_text("os:")
    expect(rows.filter(has_text="plugin-fault")).to_contain_text("Plugin probe")
    expect(rows.filter(has_text="withheld").locator(".badge")).to_have_class("badge bad")
    for width in (320, 760, 900, 1024):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.locator(".entries .badge").evaluate_all(
            "(all) => all.every((it) => it.offsetHeight < 24"
            " && it.getBoundingClientRect().right <= it.closest('td').getBoundingClientRect().right + 1)"
        )
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    def explains(row, *texts):
        rows.filter(has_text=row).first.get_by_role("button").click()
        for text in texts:
            expect(page.get_by_role("dialog")).to_contain_text(text)
        again = page.get_by_role("link", name="Try again").get_attribute("href")
        button(page, "Close").click()
        return again

    [wipe] = audit(state, "--tool", "wipe")
    assert explains("That is too much.", "policy.yaml:7", "value: 100") == f"#/plugins?try={wipe['id']}"
    explains("A person refused", "admin:ann", "I deny it")
    explains("Approved by", "I approve it")

    page.get_by_label("Outcome").select_option("failed")
    counts(page, 2, failed=2)
    page.get_by_label("Outcome").select_option("allowed")
    counts(page, 2, allowed=2)
    page.get_by_label("Outcome").select_option("")
    page.get_by_label("A shadow objected").check()
    counts(page, 2, allowed=1, limited=1)
    page.get_by_label("A shadow objected").uncheck()
    page.get_by_label("Tool").fill("echo")
    page.keyboard.press("Enter")
    counts(page, 3, failed=2, withheld=1)

    log = audit(state)
    texts = {row["tool"]: row["rule_text"] for row in log if row["outcome"] in ("denied", "limited", "held")}
    assert "max: 1" in texts["identify"] and texts["secret"].endswith("\nsecret")
    assert "name: shared" in texts["pay"] and "name: also" in texts["pay"] and "deny" not in texts["pay"]
    assert texts["mine"] == "# tools.mine.rules\naction: deny\nreason: Not for this grant."
    assert texts["one"].endswith(CEDAR.splitlines()[1]) and texts["two"] == CEDAR.splitlines()[2]
    assert texts["hidden"] == CEDAR.strip()
    assert "${KEY}" in texts["locked"] and SECRET not in json.dumps(log)
    assert not any(row["rule_text"] for row in log if row["outcome"] == "allowed")
    page.close()
    console.gateway.stop()
    assert "(0 without" in output(state, "audit", "verify")
    if (state / "state.db").exists():
        with closing(sqlite3.connect(state / "state.db")) as database, database:
            database.execute("UPDATE audit SET rule_text = 'other' WHERE outcome = 'limited' OR name = 'wipe'")
        assert len(json.loads(wicket("audit", "verify", "--json", "--state-dir", state).stdout)["problems"]) == 2


@pytest.mark.parametrize("console", ["sqlite", "redis"], indirect=True)
def test_a_call_whose_later_round_is_denied_counts_once(console, visit, write):
    client, call = console.gateway.stateless(), tool_call("ask", questions=[elicitation("sure?")], cents=50)
    first = client.post(call)
    with console.gateway.reloads():
        write(most=10)
    assert client.post(client.next_round(call, first, accept)).outcome == "denied"
    page = visit("viewer")
    page.goto(f"{console.origin}/#/activity?tool=ask")
    counts(page, 2, denied=1)
    expect(page.locator(".entries .badge")).to_have_text(["denied", "interrupted"])
    page.get_by_label("Outcome").select_option("interrupted")
    counts(page, 1)


def test_the_page_says_what_it_has_not_counted(console, visit):
    page, client = visit("viewer"), console.gateway.session()
    with closing(sqlite3.connect(console.gateway.state / "state.db", timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        assert "could not be recorded" in client.call("echo").text
        database.execute(
            "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 102000)"
            " INSERT INTO audit (time, call, server, grant_name, outcome, kind, name)"
            " SELECT ?, n, 'shop', 'ci', 'allowed', 'tool', 'common' FROM numbers",
            [int(time.time() * 1000)],
        )
        database.commit()
        done = "SELECT (SELECT max(block) + 1 FROM audit_blocks) = (max(id) + 1) / 256 FROM audit"
        wait_until(lambda: database.execute(done).fetchone()[0], "the summaries")
        wait_until(lambda: audit(console.gateway.state, "--kind", "outage"), "the outage's row")
        # As if the write had timed out, landed and been repeated.
        columns = "time, kind, name, outcome, detail, message, count"
        database.execute(f"INSERT INTO audit ({columns}) SELECT {columns} FROM audit WHERE kind = 'outage'")
        database.commit()
    go(page, "Activity")
    shows(page, "1 request failed between", "outage store", "could not be recorded")
    expect(page.locator(".totals .failed dd")).to_have_text("0 + 1 in outages")
    expect(page.locator(".totals .allowed dd")).to_have_text("102,000")
    page.get_by_label("Tool").fill("common")
    page.keyboard.press("Enter")
    shows(page, "At least ", "Counting stopped at")
    expect(page.locator(".totals .allowed dd")).to_contain_text("+")
