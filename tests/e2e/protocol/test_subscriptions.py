"""News of changed lists and resources, in all four pairs of eras."""

import pytest

from harness import Session, save_in_place, wait_until

PUBLIC, PRIVATE = "file:///public/readme", "file:///private/key"
GUARDED = 'resources: {"file:///private/*": {rules: [{action: deny}]}}'
UPDATED = "notifications/resources/updated"


def update(client, *uris):
    for uri in uris:
        assert client.call("announce", method=UPDATED, params={"uri": uri}).outcome == "ran"


def next_update(events):
    return next(event["params"]["uri"] for event in events if event.get("method") == UPDATED)


@pytest.mark.usefixtures("each_server")
def test_changes_arrive_except_for_a_denied_resource(serve, server, connect):
    client = connect(serve(GUARDED).url)
    with client.follow(PRIVATE, PUBLIC) as events:
        assert client.following == [PUBLIC]
        assert not any(PRIVATE.encode() in each.body for each in server.received())
        update(client, PRIVATE, PUBLIC)
        assert next(events)["params"]["uri"] == PUBLIC
        for listing in ["tools", "prompts", "resources"]:
            client.call("announce", method=f"notifications/{listing}/list_changed")
            assert next(events)["method"] == f"notifications/{listing}/list_changed"


@pytest.mark.usefixtures("each_server_era")
def test_a_listener_hears_only_what_it_asked_for(serve):
    client = serve().stateless()
    with client.listen(promptsListChanged=True) as events:
        assert client.agreed == {"promptsListChanged": True}
        update(client, PUBLIC)
        for listing in ["tools", "resources", "prompts"]:
            client.call("announce", method=f"notifications/{listing}/list_changed")
        assert next(events)["method"] == "notifications/prompts/list_changed"


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_clients_of_a_shared_process_keep_their_own_subscriptions(serve, server, connect, era):
    server.configure(era=era)
    gateway = serve("default: allow", "--share")
    stayer, leaver = connect(gateway.url), gateway.session()
    with stayer.follow(PUBLIC) as events, leaver.follow(PRIVATE, PUBLIC) as others:
        update(stayer, PRIVATE)
        assert next_update(others) == PRIVATE
        assert leaver.request("resources/unsubscribe", {"uri": PUBLIC}).result == {}
        update(stayer, PUBLIC)
        assert next_update(events) == PUBLIC
        update(stayer, PRIVATE)
        assert next_update(others) == PRIVATE


@pytest.mark.usefixtures("each_server_era")
def test_the_server_is_told_when_the_last_subscriber_leaves(serve, server, connect):
    client = connect(serve().url)
    with client.follow(PUBLIC):
        assert server.received("resources/unsubscribe") == server.cancelled() == []
        if connect is Session:
            client.request("resources/unsubscribe", {"uri": PUBLIC})
    wait_until(lambda: server.received("resources/unsubscribe") or server.cancelled(), "the end of the subscription")


@pytest.mark.usefixtures("each_server_era")
def test_a_reload_that_denies_a_resource_ends_a_sessions_subscription(serve, server):
    gateway = serve()
    session = gateway.session()
    with session.follow(PRIVATE, PUBLIC) as events:
        update(session, PRIVATE)
        assert next_update(events) == PRIVATE
        with gateway.reloads():
            save_in_place(gateway.config, GUARDED)
        update(session, PRIVATE, PUBLIC)
        assert next_update(events) == PUBLIC


@pytest.mark.usefixtures("each_server_era")
def test_a_reload_that_denies_a_resource_ends_the_listening_request(serve):
    gateway = serve()
    client = gateway.stateless()
    with client.listen(resourceSubscriptions=[PRIVATE, PUBLIC]) as events:
        assert client.following == [PRIVATE, PUBLIC]
        with gateway.reloads():
            save_in_place(gateway.config, GUARDED)
        update(client, PRIVATE)
        assert [event.get("result", {}).get("resultType") for event in events] == ["complete"]
    with client.listen(resourceSubscriptions=[PRIVATE, PUBLIC]):
        assert client.following == [PUBLIC]


def test_a_reload_that_hides_a_tool_is_announced(serve, connect):
    gateway = serve()
    client = connect(gateway.url)
    assert "secret" in client.tools()
    with client.follow() as events:
        save_in_place(gateway.config, "hide: [secret]")
        assert next(events)["method"] == "notifications/tools/list_changed"
        assert "secret" not in client.tools()


@pytest.mark.parametrize("era", ["session", "stateless"])
def test_a_subscription_outlives_a_crash(serve, server, connect, era):
    server.configure(era=era)
    client = connect(serve().url)
    with client.follow(PUBLIC) as events:
        assert client.call("crash").error
        update(client, PUBLIC)
        assert next_update(events) == PUBLIC
