"""`wicket validate`, and `wicket serve` refusing to start on the same mistakes."""

import json

import pytest

from harness import save_in_place, wicket

CONDITION = "tools:\n  pay:\n    rules:\n      - conditions:\n          - {path: args.cents, op: lte, value: 1}\n"
SERVER = "servers:\n  main:\n    command: [server]\n    policy: good.yaml\n"

# The file, the line and column at fault, and words that the message must hold.
MISTAKES = {
    "unknown key": ("version: 1\ndefualt: deny\n", "2:1", "`default`"),
    "unknown value": ("default: denny\n", "1:10", "`deny`"),
    "unknown operator": (CONDITION.replace("lte", "regexp"), "5:36", "`regex`"),
    "unknown path root": (CONDITION.replace("args.", "arg."), "5:20", "`args"),
    "bad regex": (CONDITION.replace("lte, value: 1", "regex, value: '('"), "5:50", "unclosed"),
    "repeated key": ("tools:\n  pay: {}\n  pay: {}\n", "3:3", "pay"),
    "after CRLF and a BOM": ("\ufeffversion: 1\r\ndefualt: deny\r\n", "2:1", "`default`"),
    "in UTF-16": ("version: 1\ndefualt: deny\n".encode("utf-16"), "2:1", "`default`"),
    "in JSON": ('{\n  "version": "1",\n  "tols": {}\n}', "3:3", "`tools`"),
    "tab": ("tools:\n\tpay: {}\n", "2:", "tab"),
    "gateway file key": (SERVER.replace("command", "comand"), "3:5", "`command`"),
    "missing policy": (SERVER.replace("good", "gone"), "4:13", "gone.yaml"),
    "no policy at all": (SERVER.replace("    policy: good.yaml\n", ""), "2:3", "policy"),
    "unset variable": (SERVER.replace("[server]", '["${NEVER_SET_ANYWHERE}"]'), "3:", "NEVER_SET_ANYWHERE"),
    "unknown built-in": (SERVER + "    plugins:\n      - use: ruls\n", "6:14", "`rules`"),
}


def refusal(*arguments):
    result = wicket(*arguments)
    assert result.returncode in (1, 2), result
    return result.stdout + result.stderr


@pytest.mark.parametrize(("content", "place", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_shown_with_its_place_and_a_way_out(folder, content, place, words):
    (folder / "good.yaml").write_text("default: allow")
    save_in_place(folder / "bad.yaml", content)
    said = refusal("validate", "-c", folder / "bad.yaml").replace(str(folder), "")
    assert f"bad.yaml:{place}" in said
    assert words in said


def test_a_mistake_in_a_named_policy_is_shown_in_that_file(folder):
    (folder / "inner.yaml").write_text("\nhyde: []\n")
    (folder / "gateway.yaml").write_text(SERVER.replace("good", "inner"))
    assert "inner.yaml:2:1" in refusal("validate", "-c", folder / "gateway.yaml")


def test_a_file_cannot_steer_the_terminal(folder):
    (folder / "bad.yaml").write_text('"\\e[2Jtools": {}\n')
    said = refusal("validate", "-c", folder / "bad.yaml")
    assert "bad.yaml:1:1" in said and "\x1b" not in said


def test_plugins_are_configured_but_no_server_is_started(folder, probe):
    def gateway_file(plugin_config):
        plugins = [{"use": str(probe), "config": plugin_config}]
        server = {"command": ["touch", str(folder / "started")], "plugins": plugins}
        (folder / "gateway.json").write_text(json.dumps({"servers": {"main": server}}))
        return folder / "gateway.json"

    assert wicket("validate", "-c", gateway_file({})).returncode == 0
    rejecting = gateway_file({"configure": {"do": "deny", "message": "needs a zone"}})
    assert "needs a zone" in refusal("validate", "-c", rejecting).splitlines()[0]
    assert not (folder / "started").exists()


@pytest.mark.parametrize(("content", "words"), [("", "empty"), ("defualt: deny", "policy.yaml:1:1")])
def test_serve_does_not_listen_on_a_bad_policy(folder, server, content, words):
    (folder / "policy.yaml").write_text(content)
    said = refusal("serve", "-c", folder / "policy.yaml", "--port", "0", *server.flags).replace(str(folder), "")
    assert words in said
    assert "listening" not in said
