"""What holds when the gateway is killed under load."""

import itertools
import json
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

from harness import rename_over, wait_until
from harness.approvals import Operator

KILLS = 50
POLICY = {
    "tools": {"pay": {"rules": [{"action": "require_approval"}]}},
    "all_tools": {"limits": [{"counter": "calls", "max": 10**9, "window": "day", "scope": "server"}]},
}


def test_every_call_that_left_has_its_row_and_charge_and_no_approval_runs_twice(
    start, folder, server, tmp_path, clear_of_midnight
):
    server.be("stateless-http")
    config = {"servers": {"shop": server.entry | {"policy": POLICY}}, "approvals": {"hold": "150ms"}}
    rename_over(folder / "gateway.json", json.dumps(config | {"audit": {"values": True}}))
    operator, numbers, chance = Operator(tmp_path / "state"), itertools.count(), random.Random(5)
    approved, answered = [], []

    def press(client, tool, arguments, killed):
        while not killed.is_set():
            try:
                answered.append(client.call(tool, **arguments()))
            except (OSError, HTTPException):
                return

    for kill in range(KILLS):
        gateway, killed = start(folder / "gateway.json"), threading.Event()
        client = gateway.stateless()
        approval = client.call("pay", n=f"pay-{kill}").decision["approvalId"]
        approved.append(f"pay-{kill}")
        # The last approvals are tried again and again, also after the restart.
        loads = [("pay", lambda: {"n": chance.choice(approved[-2:])}), ("echo", lambda: {"n": next(numbers)})] * 3
        with ThreadPoolExecutor(len(loads)) as pool:
            running = [pool.submit(press, client, *load, killed) for load in loads]
            operator.run("approvals", "approve", approval)
            enough = len(answered) + chance.randrange(40)
            wait_until(lambda enough=enough: len(answered) >= enough, "load")
            gateway.popen.kill()
            killed.set()
            for each in running:
                each.result()
        gateway.wait()
        for request in operator.pending():
            operator.run("approvals", "deny", request["id"])

    seen = Counter(each.json["params"]["arguments"]["n"] for each in server.received("tools/call"))
    allowed = operator.audit("--outcome", "allowed")
    assert set(Counter(row["approval"] for row in allowed if row["tool"] == "pay").values()) == {1}
    rows = {row["arguments"]["n"]: row for row in allowed}
    assert len(seen.keys() & approved) > KILLS // 5 and len(seen) > 2 * KILLS
    assert set(seen.values()) == {1}
    assert all(rows[n]["charges"] and not rows[n]["refunded"] for n in seen)
    [quota] = json.loads(operator.run("status", "--json"))["quotas"]
    assert quota["used"] == sum(not row["refunded"] for row in rows.values())
