"""A server's log messages, in all four pairs of eras."""

import pytest


def levels(client):
    return [notice["level"] for notice in client.call("log").notices]


@pytest.mark.usefixtures("each_server")
def test_a_client_gets_the_levels_it_asked_for(serve, connect):
    client = connect(serve().url)
    for level, expected in [("warning", ["error"]), ("debug", ["debug", "error"]), ("emergency", [])]:
        client.set_log_level(level)
        assert levels(client) == expected


@pytest.mark.usefixtures("each_server_era")
def test_a_stateless_client_that_names_no_level_gets_no_logs(serve):
    gateway = serve()
    verbose = gateway.stateless()
    verbose.set_log_level("debug")
    assert (levels(verbose), levels(gateway.stateless())) == (["debug", "error"], [])


def test_one_clients_level_does_not_change_anothers_on_a_shared_process(serve, connect):
    gateway = serve("default: allow", "--share")
    verbose, terse = connect(gateway.url), gateway.session()
    verbose.set_log_level("debug")
    terse.set_log_level("error")
    assert (levels(terse), levels(verbose)) == (["error"], ["debug", "error"])


def test_a_sessions_level_outlives_a_crash(serve):
    session = serve().session()
    session.set_log_level("error")
    assert session.call("crash").error
    assert levels(session) == ["error"]


def test_an_unknown_level_is_refused(serve, server):
    assert serve().session().request("logging/setLevel", {"level": "loud"}).error["code"] == -32602
    assert server.received("logging/setLevel") == []
