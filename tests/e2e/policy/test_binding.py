"""A rule binds when it names a tool as a client of several servers sees it."""

import json

import pytest

from harness import rename_over, wicket
from harness.grants import Grants, GrantSession
from harness.scan import tool

DENY = {"rules": [{"action": "deny"}]}
LONG = "list_" + "very_" * 14 + "long"


@pytest.fixture
def write(folder, server, named):
    def write(*plugins, **shop):
        server.configure(tools=[tool(name) for name in ("echo", "secret", LONG)])
        allow = {"policy": {"default": "allow"}}
        servers = {"shop": server.entry | allow | shop, "mail": named("mail").entry | allow}
        rename_over(folder / "gateway.json", json.dumps({"servers": servers, "plugins": plugins}))
        return folder / "gateway.json"

    return write


def outcomes(client):
    return [client.call(name).outcome for name in ("shop__secret", "mail__echo", "shop__echo")]


@pytest.mark.parametrize("key", ["shop__echo", "shop/echo", "Shop__ec*"])
def test_a_servers_policy(start, write, key):
    gateway = start(write(policy={"tools": {key: DENY}}))
    assert outcomes(gateway.session()) == ["ran", "ran", "denied"]


def test_a_grants_policy(start, write, tmp_path):
    token = Grants(tmp_path / "state").create("ann", policy="hide: [shop__echo]")
    gateway = start(write())
    assert outcomes(GrantSession(gateway.url, token)) == ["ran", "ran", "denied"]
    assert {"echo", "secret"} & set(GrantSession(gateway.url_of("shop"), token).tools()) == {"secret"}


@pytest.mark.parametrize(
    "plugin",
    [
        lambda name: {"use": "rules", "name": "common", "config": {"tools": {name: DENY}}},
        lambda name: {"use": "flow", "config": {"private": ["shop__sec*"], "outbound": [name], "action": "deny"}},
        lambda name: {"use": "schema", "config": {"tools": {name: {"required": ["absent"]}}}},
    ],
    ids=["rules", "flow", "schema"],
)
def test_a_top_level_plugin_even_with_a_shortened_name(start, write, plugin):
    gateway = start(write(plugin("shop__echo")))
    client = gateway.session()
    assert outcomes(client) == ["ran", "ran", "denied"]
    (shortened,) = [name for name in client.tools() if "very" in name]
    assert len(shortened) == 64 and client.call(shortened).outcome == "ran"
    with gateway.reloads():
        write(plugin(shortened))
    assert client.call(shortened).outcome == "denied"


def test_categories(start, write):
    gateway = start(write(categories={"shop__echo": "financial"}, policy={"categories": {"financial": DENY}}))
    assert outcomes(gateway.session()) == ["ran", "ran", "denied"]


@pytest.mark.parametrize(
    ("categories", "error"),
    [
        ({"delete_*": "destructive"}, "not one tool's name"),
        ({f"shop__{LONG}"[:53] + "_0123456789": "destructive"}, "not one tool's name"),
        ({"echo": "read", "shop__echo": "write"}, "two categories"),
    ],
)
def test_categories_that_could_not_bind_are_refused(write, categories, error):
    done = wicket("validate", "-c", write(categories=categories))
    assert done.returncode == 1 and error in done.stderr, done


def test_a_wildcard_that_schema_would_not_match_is_refused(write):
    done = wicket("validate", "-c", write({"use": "schema", "config": {"tools": {"shop__*": {}}}}))
    assert done.returncode == 1 and "would match no tool" in done.stderr, done
