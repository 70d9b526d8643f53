"""The console's pages of servers and plugins, in Chromium."""

import json
import os
import signal
from hashlib import sha256

import pytest
from playwright.sync_api import expect

from harness import rename_over
from harness.browser import button, go, shows
from harness.grants import Grants, GrantSession
from harness.recorder import Recorder

pytest_plugins = ["harness.console", "harness.browser"]

BASE = """\
# The team's rules.
tools:
  wipe: {rules: [{name: never, action: deny}]}
  reply: {rules: [{action: require_approval}]}
"""
OWN = """\
extends: base.yaml
tools:
  pay:
    require: [{conditions: [{path: args.to, op: eq, value: ann}]}]
    limits: [{max: 7, window: 600}]
  echo: {rules: [{rate_limit: LIMIT}]}
"""
CEDAR = "permit(principal, action, resource);\n"
SECRET = "s3cret-value"


@pytest.fixture
def remote(tmp_path):
    recorder = Recorder(tmp_path / "remote.jsonl")
    recorder.listen()
    yield recorder
    recorder.stop()


@pytest.fixture
def console(start_console, folder, server, remote, probe):
    (folder / "base.yaml").write_text(BASE)
    (folder / "shop.yaml").write_text(OWN.replace("LIMIT", "{max: 4, window: 24h, scope: server}"))
    (folder / "all.cedar").write_text(CEDAR)
    rewriter = {"use": str(probe), "config": {"tools": {"log": {"do": "rewrite", "with": {"n": 2}}}}}
    rego = {"use": "rego", "config": {"policy": "package wicket\n\nallow := true\n", "data": {"key": "${KEY}"}}}
    company = {"tools": {"secret": {"rules": [{"action": "deny", "reason": "${KEY}"}]}}}
    own = {"headers": {"X-User": {"caller": "name"}, "X-Key": SECRET}, "policy": {"default": "allow"}}
    settings = {
        "plugins": [{"use": "rules", "name": "company", "config": company}],
        "servers": {
            "shop": server.entry | {"policy": "shop.yaml", "plugins": [rewriter | {"permit": {"rewrite": True}}]},
            "far": remote.entry | {"policy": "git", "plugins": [{"use": "cedar", "config": {"file": "all.cedar"}}]},
            "own": remote.entry | own | {"plugins": [rego]},
        },
        "audit": {"values": True},
    }
    (folder / "gateway.json").write_text(json.dumps(settings))
    return start_console(folder / "gateway.json", env={"KEY": SECRET})


def test_servers_show_the_quota_in_force_and_their_health(visit, console, folder, server, remote, clear_of_midnight):
    limit = "tools: {log: {limits: [{max: 9, window: 600}]}}"
    agent = GrantSession(console.gateway.url_of("shop"), Grants(console.gateway.state).create("bot", policy=limit))
    assert [agent.call("pay", to="ann").outcome, *agent.outcomes("log", 2), *agent.outcomes("echo", 4)] == ["ran"] * 7
    with console.gateway.reloads():
        rename_over(folder / "shop.yaml", OWN.replace("LIMIT", "3/day"))
    assert agent.call("echo").outcome == "ran"
    page = visit("viewer")
    page.goto(f"{console.origin}/#/servers/shop")
    for tool, text in {"pay": "1 / 7", "log": "2 / 9", "echo": "1 / 3", "reply": "held"}.items():
        expect(page.locator(f'[data-key="{tool}"] summary')).to_contain_text(text)
    shows(page, "Quota in use", "grant:bot · log · grant bot")
    expect(page.get_by_role("main")).not_to_contain_text("4 / ")

    assert console.api().post("servers/far/check")["health"] == "up"
    remote.stop()
    os.kill(json.loads(agent.call("identify").text)["pid"], signal.SIGKILL)
    go(page, "Servers")
    for name in ["shop", "far"]:
        expect(page.locator(f'[data-key="{name}"] h2')).to_contain_text("down")
    shows(page, "its process ended")
    expect(page.locator('[data-key="own"]')).to_contain_text("personal credentials")
    expect(page.locator('[data-key="own"]')).not_to_contain_text("down")


def test_plugins_show_each_policy_and_try_a_call(visit, console, folder):
    api = console.api()
    agent = GrantSession(console.gateway.url, Grants(console.gateway.state).create("bot"))
    assert agent.call("shop__log", n=2**53 + 1).outcome == "ran"
    page = visit("approver")
    go(page, "Activity")
    button(page, "shop / log").click()
    page.get_by_role("link", name="Try again").click()
    result, tool = page.locator(".trial").get_by_role("status"), page.get_by_label("Tool", exact=True)
    expect(page.get_by_label("Arguments")).to_have_value(f'{{\n  "n": {2**53 + 1}\n}}')
    button(page, "Try").click()
    expect(result).to_contain_text("allowed")
    expect(result).to_contain_text('"n": 2')
    page.get_by_label("Server", exact=True).select_option("far")
    for name, word in {"shop__wipe": "denied", "shop__reply": "held", "shop__ecoh": "not known"}.items():
        tool.fill(name)
        expect(result.locator(".badge")).to_have_count(0)
        button(page, "Try").click()
        expect(result.locator(".badge").first).to_have_text(word)
    assert agent.outcomes("shop__echo", 4) == ["ran"] * 4
    tool.fill("shop__echo")
    for grant, text in {"": "bearer token is needed", "bot": "limited"}.items():
        page.get_by_label("Grant", exact=True).fill(grant)
        button(page, "Try").click()
        expect(result).to_contain_text(text)

    for file, text in {"base.yaml": BASE, "all.cedar": CEDAR}.items():
        part = page.locator(".policy details").filter(has=page.locator("summary", has_text=file))
        part.locator("summary").click()
        assert part.locator("pre").inner_text() == text
        expect(part.locator(".digest")).to_have_attribute("title", f"sha256:{sha256(text.encode()).hexdigest()}")
    shows(page, "shop.yaml", "ready policy git", "All servers", '"reason": "${KEY}"', "allow := true")
    shows(page, '"key": "${KEY}"', "comes from", "wicket_probe.wasm")
    assert SECRET not in json.dumps(api.get("plugins"))

    rename_over(folder / "base.yaml", "tools: [")
    shows(page, "failed", "The team's rules.")
    rename_over(folder / "base.yaml", BASE.replace("The team's", "New"))
    shows(page, "New rules.")
    expect(result.locator(".badge")).to_have_count(0)
