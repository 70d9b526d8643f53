"""`wicket console`, and an admin port that several stdio gateways want."""

import json
import re
import shutil
import stat
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from harness import WICKET, Stateless, message, post, wait_until, wicket
from harness.audit import audit, status
from harness.console import FROM_CONSOLE, Admins, Api, console_origin
from harness.grants import bearer
from harness.process import PATIENCE, Process
from harness.redis import lasting_port


class Local(Process):
    def __init__(self, state, flags, browser):
        super().__init__([WICKET, "console", "--state-dir", state, *flags], {"BROWSER": str(browser)})
        self.link = self.wait_for("#token=").strip()
        self.origin, self.secret = self.link.split("/#token=")

    def sign_in(self, secret, **headers):
        return Api(self.origin, FROM_CONSOLE | headers).request("POST", "session", {"token": secret})


@pytest.fixture
def console(tmp_path):
    """Its browser writes down what it was told to open."""
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nprintf %s "$*" > "$0.part" && mv "$0.part" "$0.opened"\n')
    browser.chmod(0o700)

    def console(*flags):
        process = Local(tmp_path / "state", flags, browser)
        cleanup.callback(process.stop)
        return process

    with ExitStack() as cleanup:
        yield console


def test_a_person_decides_in_the_browser_that_it_opens(console, serve, tmp_path):
    gateway = serve(json.dumps({"tools": {"pay": {"rules": [{"action": "require_approval"}]}}}))
    local, opened = console(), tmp_path / "browser.opened"
    wait_until(opened.exists, "the browser")
    # Every user can read a command line.
    assert local.secret not in opened.read_text()
    launcher = Path(opened.read_text())
    assert stat.S_IMODE(launcher.stat().st_mode) == 0o600

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=shutil.which("chromium")) as it:
        page, faults = it.new_page(), []
        page.on("pageerror", faults.append)
        page.goto(launcher.as_uri(), wait_until="commit")
        links, main = page.get_by_role("navigation").get_by_role("link"), page.get_by_role("main")
        expect(links).to_contain_text(["Approvals", "Activity", "Grants"])
        expect(links).to_have_count(3)
        call = {"name": "pay", "arguments": {"cents": 5}, "_meta": {"progressToken": "p"}}
        with Stateless(gateway.url).stream(message("tools/call", call)) as events:
            page.locator("[data-approval]").get_by_role("button", name="Approve").first.click()
            assert not list(events)[-1]["result"].get("isError")
        links.filter(has_text="Activity").click()
        expect(main).to_contain_text("pay")
        page.goto(f"{local.origin}/#/servers")
        expect(main).to_contain_text("Only a running gateway")
        # The used link still leads this browser to its sign-in, and no other.
        page.goto(local.link)
        expect(page.get_by_role("heading", name="Approvals", exact=True)).to_be_visible()
        other = it.new_page()
        other.goto(local.link)
        expect(other.get_by_role("alert")).to_contain_text("this link has been used")
        expect(other.get_by_label("Admin token")).to_have_count(0)
        assert faults == []

    [approver] = {row["approver"] for row in audit(gateway.state, "--kind", "approval") if row["outcome"] == "approved"}
    assert approver.startswith("os:")
    assert local.stop() == 0 and not launcher.exists()


def test_only_the_first_use_of_the_link_gets_in(console, tmp_path):
    state = tmp_path / "state"
    token, local = Admins(state).create("ann", "admin"), console("--no-open")
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+", local.origin)
    for headers in [{}, bearer(token), bearer(local.secret)]:
        assert Api(local.origin, headers).request("GET", "approvals").status == 401
    assert local.sign_in(token).status == local.sign_in("wkl_" + "0" * 64).status == 401
    assert local.sign_in(local.secret, Origin="http://127.0.0.1:1").status == 403
    assert post(f"{local.origin}/metrics", None, {}, "GET").status == 404

    reply = local.sign_in(local.secret)
    cookie = {"Cookie": reply.headers["Set-Cookie"].split(";")[0]}
    api = Api(local.origin, cookie | {"X-Wicket-Console": reply.json["proof"]})
    assert local.sign_in(local.secret).status == 401
    assert Api(local.origin, cookie | FROM_CONSOLE).request("GET", "approvals").status == 401
    api.post("grants", name="bot", policy="default: deny")
    assert [grant["name"] for grant in api.get("grants")] == ["bot"]
    assert "running gateway" in api.request("GET", "servers").json["error"]
    assert status(state)["instances"] == [] and not (tmp_path / "browser.opened").exists()

    # Neither a sign-in nor an unused link outlives its command.
    for _ in range(2):
        local.stop()
        secret, local = local.secret, console("--no-open", "--port", local.origin.rsplit(":")[-1])
        assert api.request("GET", "grants").status == local.sign_in(secret).status == 401


def test_a_second_window_serves_its_client_and_takes_the_port_over(wrap, folder, server, tmp_path):
    first = wrap("default: allow", "--admin-port", str(port := lasting_port()))
    origin = console_origin(first)
    second = wrap("default: allow", "--admin-port", str(port))
    assert not second.call("echo").result.get("isError")
    second.wait_for(f"127.0.0.1:{port} is in use")
    assert "console at" not in second.log

    flags = ["--port", "0", "--admin-port", str(port), "--state-dir", tmp_path / "state"]
    served = wicket("serve", "-c", folder / "policy.yaml", *flags, *server.flags)
    assert served.returncode == 1 and f"cannot listen on 127.0.0.1:{port}" in served.stderr

    first.hang_up()
    assert console_origin(second) == origin
    assert Api(origin, bearer(Admins(tmp_path / "state").create("ann", "viewer"))).get("approvals") == []
