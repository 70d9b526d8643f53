"""A variable in a plugin's `config` stays out of what the plugin says."""

import json

pytest_plugins = ["harness.console"]

SECRETS = {
    "KEY": "open-sesame",
    "PIN": "q7z",
    "LONG": "abracadabra" * 20,
    "HUGE": "hocus-pocus" * 200,
    "PEM": "first-line\nnext-line\n",
}


def requires(op, value, **more):
    return {"rules": [{"conditions": [{"path": "args.key", "op": op, "value": value}], **more}]}


def test_a_message_names_the_variable_and_not_its_value(start_console, gateway_file, server):
    tools = {
        "echo": requires("eq", "${KEY}"),
        "pay": requires("in", ["pin-${PIN}", "${PIN}"]),
        "log": requires("contains", "${LONG}"),
        "reply": requires("eq", "${HUGE}"),
        "wipe": requires("eq", "${TEAM}", reason="Ask ${TEAM} about q7z1 and $${KEY}."),
    }
    plugin = {"use": "rules", "name": "keys", "config": {"tools": tools}}
    file = gateway_file(main=server.entry | {"plugins": [plugin]})
    console = start_console(file, env=SECRETS | {"TEAM": "the platform team"})
    api, agent = console.api(), console.gateway.session()
    for tool, message in {
        "echo": "`args.key` must be `${KEY}`.",
        "pay": '`args.key` must be one of `["pin-${PIN}","${PIN}"]`.',
        "log": "`args.key` must contain `${LONG}`.",
        "reply": "`args.key` must be what the policy gives.",
        "wipe": "Ask the platform team about q7z1 and ${KEY}.",
    }.items():
        assert agent.call(tool, key="x").text == f"[POLICY DENIED] {message}"
        assert api.post("try", tool=tool, arguments={"key": "x"})["message"] == message
        assert api.get("activity", tool=tool)["entries"][0]["message"] == message
    assert agent.call("echo", key=SECRETS["KEY"]).outcome == "ran"

    api.post("servers/main/check")
    shown = json.dumps([api.get(route) for route in ["activity", "plugins", "servers/main"]]) + console.gateway.log
    shown = shown.replace("q7z1", "")
    assert [name for name, value in SECRETS.items() if value[:11] in shown] == []


def test_output_and_a_crash_name_the_variable_too(start_console, gateway_file, server, probe):
    steps = [
        {"do": "print", "text": "using ${KEY} and ${PEM}"},
        {"do": "print", "stderr": True, "text": "refused ${KEY}\n"},
        "panic",
    ]
    plugin = {"use": str(probe), "config": {"tools": {"echo": steps}}}
    console = start_console(gateway_file(main=server.entry | {"plugins": [plugin]}), env=SECRETS)
    assert console.gateway.session().call("echo").outcome == "failed"
    console.gateway.wait_for("using ${KEY} and ${PEM}")
    plugins = json.dumps(console.api().get("plugins"))
    assert "refused ${KEY}" in plugins
    assert [it for it in [SECRETS["KEY"], *SECRETS["PEM"].split()] if it in plugins + console.gateway.log] == []


def test_a_schemas_message_is_not_cut_within_a_secret(start, gateway_file, server):
    schema = {"properties": {"key": {"enum": ["${KEY}", "${HUGE}"]}}}
    plugin = {"use": "schema", "config": {"tools": {"echo": schema}}}
    gateway = start(gateway_file(main=server.entry | {"plugins": [plugin]}), env=SECRETS)
    assert 'arguments/key must be one of ["${KEY}","…' in gateway.session().call("echo", key="x").text
