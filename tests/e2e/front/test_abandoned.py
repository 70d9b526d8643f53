"""What a client has left behind makes room at a cap. That takes a minute, so one test covers both caps."""

import time

from harness import initialize, post


def test_an_abandoned_session_or_process_makes_room_and_its_client_learns_of_it(serve, server):
    caps = ["--max-sessions", "--max-processes"]
    gateways = [serve("default: allow", cap, "1") for cap in caps]
    ended, evicted = (gateway.session() for gateway in gateways)
    assert ended.call("echo").text == evicted.call("echo").text == "ran echo"
    began = time.monotonic()

    # Each refusal by the second takes 3 s, for which it waits for a process to end.
    while "error" in (newcomer := post(gateways[1].url, initialize())).json:
        assert time.monotonic() - began < 120, newcomer
    assert time.monotonic() - began > 50
    assert "was stopped to make room" in evicted.call("pay").error["message"]

    assert gateways[0].session().call("echo").text == "ran echo"
    assert ended.call("pay").status == 404
    assert "pay" not in server.calls()
