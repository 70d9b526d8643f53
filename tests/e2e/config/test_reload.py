"""Changing the configuration of a running gateway."""

import json
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SAVES, rename_over, wait_until

LIST_CHANGED = "notifications/tools/list_changed"


def edition(name):
    """A policy that tells which one it is, in its denial of `wipe`."""
    return f"tools:\n  wipe:\n    rules: [{{action: deny, reason: edition {name}.}}]\n"


def assert_in_force(session, name):
    assert f"edition {name}." in session.call("wipe").text


def gateway_file(server, policy):
    return json.dumps({"servers": {"main": {**server.entry, "policy": str(policy)}}})


@pytest.mark.parametrize("save", SAVES)
def test_a_saved_policy_takes_effect(start, folder, server, save):
    save(folder / "policy.yaml", edition(0))
    gateway = start(folder / "policy.yaml", *server.flags)
    session = gateway.session()
    # Twice, because a watch on a replaced file fires only once.
    for number in (1, 2):
        with gateway.reloads():
            save(gateway.config, edition(number))
        assert_in_force(session, number)


@pytest.mark.parametrize("save", SAVES)
def test_a_saved_gateway_file_takes_effect(start, folder, server, tmp_path, save):
    policies = [tmp_path / f"policies-{number}/policy.yaml" for number in range(3)]
    for number, policy in enumerate(policies):
        policy.parent.mkdir()
        policy.write_text(edition(number))
    save(folder / "gateway.yaml", gateway_file(server, policies[0]))
    gateway = start(folder / "gateway.yaml")
    session = gateway.session()
    for number in (1, 2):
        with gateway.reloads():
            save(gateway.config, gateway_file(server, policies[number]))
        assert_in_force(session, number)

    # The file that it names now is watched too, and the server was never restarted.
    with gateway.reloads():
        rename_over(policies[2], edition(3))
    assert_in_force(session, 3)
    assert session.call("echo").outcome == "ran"
    assert len(server.received("initialize")) == 1


BAD_POLICIES = {
    "broken": ("tools: {wipe: [", "policy.yaml"),
    "misspelt": ("tols: {}", "tols"),
    "empty": ("", "empty"),
    "only comments": ("# tools:\n", "empty"),
    "missing": (None, "policy.yaml"),
}


@pytest.mark.parametrize(("content", "cause"), BAD_POLICIES.values(), ids=BAD_POLICIES)
def test_a_bad_file_keeps_the_last_good_policy(serve, content, cause):
    gateway = serve(edition("good"))
    session = gateway.session()
    with gateway.logs("reload failed"):
        if content is None:
            gateway.config.unlink()
        else:
            gateway.config.write_text(content)
    wait_until(lambda: cause in gateway.log.partition("reload failed")[2], "the cause to be logged")
    assert_in_force(session, "good")
    assert_in_force(gateway.session(), "good")

    with gateway.reloads():
        gateway.config.write_text(edition("mended"))
    assert_in_force(session, "mended")


def test_a_reload_applies_whole_or_not_at_all(start, folder, server):
    (folder / "old.yaml").write_text(edition("old"))
    (folder / "new.yaml").write_text(edition("new"))
    (folder / "gateway.yaml").write_text(gateway_file(server, "old.yaml"))
    gateway = start(folder / "gateway.yaml")
    with gateway.logs("reload failed"):
        changed = json.loads(gateway_file(server, "new.yaml")) | {"plugins": [{"use": "./missing.wasm"}]}
        rename_over(gateway.config, json.dumps(changed))
    assert_in_force(gateway.session(), "old")


def test_a_half_written_policy_is_not_loaded(serve):
    gateway = serve(edition("old"))
    session = gateway.session()
    # Until its last piece the file is valid and allows everything. Writing it takes far longer than 250 ms.
    pieces = ["default: allow\n", *["# still writing\n"] * 40, edition("new")]
    with ThreadPoolExecutor() as pool, gateway.reloads():

        def write_slowly():
            with gateway.config.open("w") as file:
                for piece in pieces:
                    print(piece, end="", file=file, flush=True)
                    time.sleep(0.02)

        writing = pool.submit(write_slowly)
        while not writing.done():
            assert session.call("wipe").outcome == "denied"
        writing.result()
    assert_in_force(session, "new")


def test_sighup_reloads_without_a_change(serve):
    gateway = serve(edition("same"))
    with gateway.logs("configuration reloaded"):
        gateway.popen.send_signal(signal.SIGHUP)
    assert_in_force(gateway.session(), "same")


def test_a_running_call_and_the_counters_survive(serve, server, tmp_path):
    limit = "  echo:\n    rules: [{name: pace, rate_limit: {max: 3, window: 600}}]\n"
    gateway = serve(edition("old") + limit)
    session = gateway.session()
    assert session.outcomes("echo", 2) == ["ran", "ran"]
    with ThreadPoolExecutor() as pool:
        running = pool.submit(session.call, "hold", until=str(tmp_path / "gate"))
        wait_until(lambda: "hold" in server.calls(), "the call to reach the server")
        with gateway.reloads():
            moved = limit.replace("[{name", "[{name: new and first, action: allow}, {name")
            rename_over(gateway.config, edition("new") + moved + "  hold: {rules: [{action: deny}]}\n")
        (tmp_path / "gate").touch()
        assert running.result().text == "ran hold"
    assert session.call("hold", until=str(tmp_path / "gate")).outcome == "denied"
    assert session.outcomes("echo", 2) == ["ran", "limited"]


def test_a_hundred_swaps_under_load_fail_no_call(serve, server):
    gateway = serve(edition(0))
    observer = gateway.session()
    finished = threading.Event()

    def load(session):
        calls = 0
        while not finished.is_set():
            assert session.call("echo").text == "ran echo"
            assert session.call("wipe").outcome == "denied"
            calls += 1
        return calls

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, gateway.session()) for _ in range(3)]
        try:
            for number in range(1, 101):
                rename_over(gateway.config, edition(number))
                gateway.popen.send_signal(signal.SIGHUP)
                wait_until(lambda n=number: f"edition {n}." in observer.call("wipe").text, f"edition {number}")
        finally:
            finished.set()
    calls = [each.result() for each in loads]
    assert min(calls) > 0
    assert server.calls() == ["echo"] * sum(calls)
    assert "reload failed" not in gateway.log


def test_clients_are_told_when_a_policy_changes_their_tools(serve):
    gateway = serve()
    session = gateway.session()
    assert session.server["capabilities"]["tools"]["listChanged"] is True
    assert "secret" in session.tools()
    with session.stream() as events:
        for policy, listed in [("hide: [secret]", False), ("default: allow", True)]:
            rename_over(gateway.config, policy)
            assert next(events)["method"] == LIST_CHANGED
            assert ("secret" in session.tools()) == listed


def test_clients_are_told_when_the_server_changes_its_tools(serve):
    session = serve("hide: [late-secret]").session()
    with session.stream() as events:
        for name in ("late", "late-secret"):
            reply = session.call("grow", name=name)
            # It may come on either stream.
            notice = json.loads(reply.raw[0]) if len(reply.raw) > 1 else next(events)
            assert notice["method"] == LIST_CHANGED
    assert [name for name in session.tools() if name.startswith("late")] == ["late"]
