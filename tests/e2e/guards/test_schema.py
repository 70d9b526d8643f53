"""The `schema` plugin: arguments against the tool's own schema, and against a configured one."""

import json

import pytest

from harness import wait_until, wicket

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.fixture
def run(folder):
    def run(*cases, **config):
        file = {"plugins": [{"use": "schema", "name": "schema", "config": config}], "cases": cases}
        (folder / "cases.json").write_text(json.dumps(file))
        return wicket("test", folder / "cases.json")

    return run


@pytest.fixture
def check(run):
    def check(*cases, **config):
        done = run(*cases, **config)
        assert f"{len(cases)} passed, 0 failed" in done.stdout, done.stdout + done.stderr

    return check


@pytest.fixture
def gateway(start, folder, server):
    file = {"servers": {"shop": server.entry}, "plugins": [{"use": "schema", "name": "schema"}]}
    (folder / "gateway.json").write_text(json.dumps(file))
    return start(folder / "gateway.json")


def denied(message, rule="input-schema"):
    return {"outcome": "denied", "rule": rule, "message": message}


def call(schema, arguments, expect="allowed", tool="pay"):
    return {"tool": tool, "definition": {"name": tool, "inputSchema": schema}, "arguments": arguments, "expect": expect}


def field(schema, value, expect="allowed", **root):
    return call({"properties": {"x": schema}} | root, {"x": value}, expect)


def test_it_follows_a_tool_that_the_client_never_listed(gateway, server, connect):
    client = connect(gateway.url)
    assert "does not list" in client.call("fresh").text
    assert client.call("grow", name="fresh", inputSchema={"required": ["id"]}).outcome == "ran"
    wait_until(lambda: 'lacks the required "id"' in client.call("fresh").text, "the new tool's schema")
    assert client.call("fresh", id=1).outcome == "ran"
    assert server.calls() == ["grow", "fresh"]


def test_a_message_is_short_and_holds_no_value(gateway):
    client = gateway.session()
    rules = [{"maxLength": 2}, {"enum": [1]}, {"type": "null"}, {"pattern": "^a"}, {"not": {}}, False]
    rules += [{"anyOf": [{"const": 1}, {"type": "array"}]}, {"oneOf": [{}, {}]}]
    schema = {"properties": {f"f{n}": rule for n, rule in enumerate(rules)}, "additionalProperties": {"type": "null"}}
    schema["properties"]["list"] = {"unevaluatedItems": False, "uniqueItems": True, "contains": {"const": 1}}
    client.call("grow", name="strict", inputSchema=schema)
    wait_until(lambda: "strict" in client.tools(), "the new tool")
    for name in schema["properties"]:
        text = client.call("strict", **{name: ["hunter2"] * 2 if name == "list" else "hunter2"}).text
        assert f"arguments/{name}" in text and "hunter2" not in text
    text = client.call("strict", **{f"{n}{'k' * 5000}": 1 for n in range(50)}).text
    assert "and 45 more" in text and len(text) < 1000


def test_the_bounds_on_arguments(gateway, server):
    client = gateway.session()
    assert "nested more than 64" in client.call("pay", x=json.loads("[" * 70 + "]" * 70)).text
    assert "more than 200000 values" in client.call("pay", x=["a" * 20] * 200_000).text
    assert client.call("pay", x="line\n" * 2**20).outcome == "ran"
    assert server.calls() == ["pay"]


def test_the_tools_own_schema(check):
    tuple_7 = {"items": [{"type": "string"}], "additionalItems": False}
    large = 2**80
    check(
        field({"items": {"properties": {"n": {"type": "integer"}}}}, [{"n": "1"}], denied('x/0/n is not of type "int')),
        field({"enum": list("abcdef")}, "g", denied('arguments/x must be one of ["a","b","c","d","e","f"]')),
        field({"anyOf": [{"type": "null"}, {"maximum": 3}]}, 4, denied("maximum of 3")),
        call({"properties": {"a": {}}, "additionalProperties": False}, {"b": 1}, denied('the keys ["b"]')),
        field({"prefixItems": [{"type": "string"}]}, [1], denied("arguments/x/0")),
        field(tuple_7, ["a"], **{"$schema": DRAFT_7}),
        field(tuple_7, ["a", "b"], denied("more than 1"), **{"$schema": DRAFT_7}),
        field({"maximum": large}, large),
        field({"maximum": large}, large + 1, denied(str(large))),
        field({"multipleOf": 0.01}, 19.99),
        field({"format": "date"}, "soon", **{"$schema": DRAFT_7}),
        field({"pattern": "^(?!-)[a-z-]+$"}, "a-b"),
        field({"pattern": "^(a+)+$"}, "a" * 5000 + "!", denied("does not match")),
        field({"not": {"pattern": r"^(a|aa)+\1(?=b)"}}, "a" * 80, denied("backtracking")),
        field({"type": "number"}, {"$serde_json::private::Number": "1"}, denied("arguments/x")),
        field({}, 10**1001, denied("digits", "unreadable-arguments")),
    )


def test_what_cannot_be_checked_is_denied(check):
    def unusable(schema, message):
        return call(schema, {}, denied(message, "unusable-schema"))

    check(
        unusable({"$ref": "https://schemas.invalid/a.json"}, "none is ever fetched"),
        unusable({"$ref": "#/$defs/gone"}, "/$defs/gone"),
        unusable({"properties": {"x": {"type": "text"}}}, "#/properties/x/type"),
        unusable({"pattern": "("}, "#/pattern"),
        unusable({"$schema": "urn:mine"}, "unknown dialect"),
        {"tool": "pay", "definition": {"name": "pay"}, "expect": denied("no `inputSchema`", "unusable-schema")},
        {"tool": "pay", "expect": denied("does not list", "unlisted-tool")},
    )


def test_more_tools_than_the_cache_holds(check):
    check(*[field({"const": n % 300}, 7, "allowed" if n % 300 == 7 else "denied") for n in range(310)])


def test_configured_schemas_apply_on_top(check):
    own, over = {"required": ["to"]}, denied("maximum of 50", "configured-schema")
    check(
        call(own, {"to": "a", "cents": 50}),
        call(own, {"to": "a", "cents": 51}, over),
        call(own, {"to": "a", "Cents": 51}, over),
        call(own, {"to": "a", "cents": 1, "CENTS": 51}, denied("twice", "unreadable-arguments")),
        call(own, {"cents": 1}, denied('"to"')),
        call(own, {"to": "a", "cents": 51}, tool="refund"),
        call(own, {"to": "a"}, denied('"memo"', "configured-schema")) | {"server": "bank"},
        {"tool": "other", "expect": "allowed"},
        {"tool": "PAY", "arguments": {"cents": 51}, "expect": over},
        field({"format": "date"}, "2026-02-28"),
        field({"format": "date"}, "2026-02-30", denied('"date"')),
        tools={"pay": {"properties": {"cents": {"maximum": 50}}}, "bank/pay": {"required": ["memo"]}},
        unlisted="allow",
        formats="check",
    )


def test_an_invalid_configured_schema_stops_the_load(run):
    done = run(call({}, {}), tools={"pay": {"minimum": "1"}})
    assert done.returncode == 1 and "invalid at #/minimum" in done.stderr, done
