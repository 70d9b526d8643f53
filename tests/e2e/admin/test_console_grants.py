"""The console's Grants page."""

import json

import pytest
from playwright.sync_api import expect

from harness import wait_until
from harness.browser import button, go
from harness.grants import Grants, GrantStateless

pytest_plugins = ["harness.console", "harness.browser"]


@pytest.fixture
def console(start_console, gateway_file, named):
    return start_console(gateway_file(shop=named("shop").entry, mail=named("mail").entry))


@pytest.fixture
def expected_statuses():
    return {400, 401, 409}


def test_a_grant_is_made_from_the_servers_on_offer_and_its_token_is_ready_to_use(visit, console):
    page, grants = visit("admin", viewport={"width": 320, "height": 700}), Grants(console.gateway.state)
    dialog = page.get_by_role("dialog")
    go(page, "Grants")
    button(page, "New grant").click()
    page.get_by_label("Name", exact=True).fill("ci")
    page.get_by_label("Every server").uncheck()
    button(page, "Create").click()
    expect(dialog).to_contain_text("Choose at least one server")
    page.get_by_label("Other servers").fill("shpo")
    button(page, "Create").click()
    expect(dialog).to_contain_text("No running gateway has a server named shpo")
    assert grants.by_name() == {}
    page.get_by_label("Other servers").fill("later")
    page.get_by_label("Keep it").check()
    page.get_by_label("shop", exact=True).check()
    button(page, "Create").click()

    settings = dialog.get_by_role("region", name="Client settings").locator("pre")
    entry = json.loads(settings.inner_text())["mcpServers"]["wicket"]
    token = entry["headers"]["Authorization"].removeprefix("Bearer ")
    assert GrantStateless(entry["url"], token).call("shop__echo").outcome == "ran"
    assert dialog.evaluate("it => it.scrollWidth <= it.clientWidth")
    for _ in range(3):
        page.keyboard.press("Escape")
    expect(dialog.get_by_role("region", name="Header")).to_contain_text(f"Authorization: Bearer {token}")
    page.go_back()
    expect(dialog).to_have_count(0)
    go(page, "Grants")
    expect(dialog).to_contain_text(token)
    button(page, "Close").click()
    expect(page.get_by_role("row").filter(has_text="ci")).to_contain_text("later unknown, shop")
    go(page, "Activity")
    go(page, "Grants")
    expect(page.locator("body")).not_to_contain_text(token)


def test_a_grants_terms_are_seen_and_changed(visit, console):
    grants, written = Grants(console.gateway.state), "# Not for CI.\nhide: [wipe]\n"
    client = GrantStateless(console.gateway.url, grants.create("ci", "--server", "shop", policy=written))
    page = visit("admin")
    go(page, "Grants")
    button(page, "Edit").click()
    policy = page.get_by_label("Policy", exact=True)
    expect(policy).to_have_value(written)
    page.get_by_label("shop", exact=True).uncheck()
    page.get_by_label("mail", exact=True).check()
    policy.fill("hide: [echo]\ndefault: maybe")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("policy:2")
    assert grants.by_name()["ci"]["servers"] == ["shop"]

    # The form leaves alone what it did not change.
    expires = grants.run("update", "ci", "--expires", "30d")["expires"]
    policy.fill("hide: [echo] # <b>mine</b>")
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_contain_text("someone else has changed this grant")
    button(page, "Save").click()
    wait_until(lambda: "mail__wipe" in client.tools(), "the update")
    assert client.call("mail__echo").outcome == "denied" and grants.by_name()["ci"]["expires"] == expires

    viewer = visit("viewer")
    go(viewer, "Grants")
    button(viewer, "View").click()
    for text in ["mail", "hide: [echo] # <b>mine</b>"]:
        expect(viewer.get_by_role("dialog")).to_contain_text(text)
    assert button(viewer, "Edit").count() == 0


def test_an_edit_does_not_undo_another_admins_change_of_servers(visit, console):
    grants = Grants(console.gateway.state)
    grants.create("ci", "--server", "shop", "--server", "payments")
    page = visit("admin", viewport={"width": 320, "height": 600})
    go(page, "Grants")
    button(page, "Edit").click()
    page.get_by_label("mail", exact=True).check()
    page.get_by_label("Expires", exact=True).fill("2999-01-01T00:00:00Z")
    grants.run("update", "ci", "--server", "shop", "--server", "later", "--expires", "1d")
    button(page, "Save").click()
    expect(page.get_by_text("Saving again replaces their expiry, shown above")).to_be_in_viewport(ratio=1)
    assert grants.by_name()["ci"]["servers"] == ["later", "shop"]
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert grants.by_name()["ci"]["servers"] == ["later", "mail", "shop"]
    assert grants.by_name()["ci"]["expires"].startswith("2999")
