"""A file takes effect only once its writer has closed it."""

import json
import signal

from harness import Gateway, rename_over

FIRST_HALF = "default: allow\n"
SECOND_HALF = "tools: {wipe: {rules: [{name: never, action: deny}]}}\n"
WAITING = "is still open for writing"


def test_a_paused_writer_is_waited_for_also_on_sighup(serve):
    gateway = serve("default: deny")
    session = gateway.session()
    with gateway.reloads(), gateway.config.open("w") as file:
        with gateway.logs(WAITING):
            print(FIRST_HALF, file=file, flush=True)
            gateway.popen.send_signal(signal.SIGHUP)
        assert [session.call(tool).outcome for tool in ["echo", "wipe"]] == ["denied", "denied"]
        assert "reloaded" not in gateway.log
        file.write(SECOND_HALF)
    assert [session.call(tool).outcome for tool in ["echo", "wipe"]] == ["ran", "denied"]


def test_the_start_waits_too(folder, tmp_path, server):
    with (folder / "policy.yaml").open("w") as file:
        print(FIRST_HALF, file=file, flush=True)
        gateway = Gateway(folder / "policy.yaml", tmp_path / "state", server.flags)
        try:
            assert "policy.yaml" in gateway.wait_for(WAITING)
            assert "listening" not in gateway.log
            file.write(SECOND_HALF)
            file.close()
            gateway.wait_until_listening()
            assert gateway.session().call("wipe").outcome == "denied"
        finally:
            gateway.stop()


def test_a_newly_named_file_is_waited_for(start, gateway_file, folder, server):
    gateway = start(gateway_file(main=server.entry))
    with gateway.reloads(), (folder / "new.yaml").open("w") as file:
        with gateway.logs(WAITING):
            print(FIRST_HALF, file=file, flush=True)
            gateway_file(main=server.entry | {"policy": "new.yaml"})
        file.write(SECOND_HALF)
    assert gateway.session().call("wipe").outcome == "denied"


def test_a_file_that_is_held_open_unchanged_delays_nothing(start, gateway_file, folder, server):
    gateway = start(gateway_file(main=server.entry))
    with (folder / "allow.yaml").open("a"), gateway.reloads():
        rename_over(gateway.config, json.dumps({"servers": {"other": server.entry | {"policy": "allow.yaml"}}}))
    assert WAITING not in gateway.log
