"""What the gateway shows a server to be let in, and that it shows it to nobody else."""

import base64
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.parse import parse_qsl, quote, urlsplit
from urllib.request import urlopen

import pytest

from harness import WICKET, Process, initialize, post, rename_over, wait_until, wicket
from harness.authority import CLIENT_ID, CLIENT_SECRET, Authority

CLIENT = {"client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
TRANSPORTS = pytest.mark.parametrize("authority", ["session-http", "session-sse", "stateless-http"], indirect=True)


@pytest.fixture
def authority(request, server):
    authority = Authority(server.be(getattr(request, "param", "session-http")).url)
    yield authority
    authority.stop()


@pytest.fixture
def other(authority):
    """A second authorization server."""
    other = Authority(authority.guarded.geturl())
    yield other
    other.stop()


@pytest.fixture
def run(start):
    """Starts a gateway at its most talkative, and checks afterwards that it gave nothing away."""
    gateways = []

    def run(config, *flags):
        gateways.append(start(config, "--log-level", "debug", *flags, env={"RUST_LOG": "trace"}))
        return gateways[-1]

    yield run
    for gateway in gateways:
        gateway.stop()
        assert "hush" not in gateway.whole_log() + str([tuple(row) for row in gateway.audit()])


@pytest.fixture
def login(tmp_path):
    """Runs `wicket login` to its end, with `browser` given the address."""

    def login(*arguments, browser=lambda url: urlopen(url).close(), status=0):
        command = Process([WICKET, "login", *arguments, "--no-browser", "--state-dir", tmp_path / "state"])
        try:
            browser(command.wait_for("/authorization?").strip())
            assert command.wait() == status, command.whole_log()
        finally:
            command.stop()
        assert "hush" not in command.whole_log()
        return command.log

    return login


def member(**only):
    """For the tool `reply`, with slashes escaped as some encoders do."""
    return json.dumps(only)[1:-1].replace("/", "\\/")


def client_of(authority):
    return CLIENT | {"issuer": authority.origin}


def complaint(reply):
    assert b"hush" not in b"".join(reply.raw)
    return reply.error["message"]


def test_a_header_follows_its_file_within_one_session(run, gateway_file, folder, server):
    server.listen()
    rename_over(folder / "token", "hush-first\n")
    headers = {"Authorization": {"file": "token", "prefix": "Bearer "}}
    gateway = run(gateway_file(api=server.entry | {"headers": headers}))
    session = gateway.session()
    session.call("echo")
    with gateway.logs("the file is empty"):
        rename_over(folder / "token", "")
    session.call("echo")
    with gateway.reloads():
        rename_over(folder / "token", "hush-second\n")
    session.call("echo")
    shown = [call.headers["authorization"] for call in server.received("tools/call")]
    assert shown == ["Bearer hush-first", "Bearer hush-first", "Bearer hush-second"]
    assert len(server.received("initialize")) == 1


@TRANSPORTS
def test_twenty_calls_that_meet_a_dead_token_cause_one_renewal(run, gateway_file, authority, server):
    session = run(
        gateway_file(api={"url": authority.url, "oauth": client_of(authority) | {"scopes": ["a", "b"]}})
    ).session()
    assert session.call("echo").text == "ran echo"
    assert authority.token_requests == [
        {"grant_type": "client_credentials", "scope": "a b", "resource": authority.origin}
    ]
    authority.access_tokens.clear()
    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(lambda _: session.call("echo").text, range(20))) == {"ran echo"}
    assert (len(authority.token_requests), len(server.calls())) == (2, 21)


def test_a_token_is_renewed_ahead_of_its_end_while_calls_go_on(run, gateway_file, authority):
    authority.lifetime, authority.auth_method = 8, "client_secret_post"
    session = run(gateway_file(api={"url": authority.url, "oauth": client_of(authority)})).session()
    authority.answering.clear()
    wait_until(lambda: session.call("echo").text and len(authority.token_requests) == 2, "a renewal")
    assert session.call("echo").text == "ran echo"
    assert len(authority.access_tokens) == 1
    assert not any(authority.refused)


def test_a_failing_token_endpoint_is_spared_and_the_calls_are_refunded(run, gateway_file, authority, server):
    policy = {"tools": {"pay": {"rules": [{"name": "once", "rate_limit": {"max": 1, "window": 600}}]}}}
    oauth = CLIENT | {"token_url": f"{authority.origin}/token"}
    session = run(gateway_file(api={"url": authority.url, "oauth": oauth, "policy": policy})).session()
    assert session.call("echo").text == "ran echo"
    authority.fails_with = 503
    authority.access_tokens.clear()
    began = time.monotonic()
    for _ in range(20):
        assert "503 Service Unavailable (server_error)" in complaint(session.call("pay"))
    assert len(authority.token_requests) <= 2 + (time.monotonic() - began)
    authority.fails_with = None
    wait_until(lambda: "result" in session.call("pay").json, "the pause to end")
    assert server.calls() == ["echo", "pay"]
    assert session.call("pay").outcome == "limited"


def test_a_server_that_refuses_every_token_gets_a_call_twice_at_most(run, gateway_file, authority):
    session = run(gateway_file(api={"url": authority.url, "oauth": client_of(authority)})).session()
    assert session.call("echo").text == "ran echo"
    authority.accepts_tokens, authority.refused = False, []
    for _ in range(5):
        assert "401; the operator should check its `oauth`" in complaint(session.call("echo"))
    assert (len(authority.token_requests), len(authority.refused)) == (2, 6)


def test_a_wrong_client_secret_is_mended_in_its_file(run, gateway_file, folder, authority):
    rename_over(folder / "secret", "hush-wrong")
    gateway = run(
        gateway_file(api={"url": authority.url, "oauth": client_of(authority) | {"client_secret": {"file": "secret"}}})
    )
    assert "(invalid_client)" in complaint(post(gateway.url, initialize()))
    with gateway.reloads():
        rename_over(folder / "secret", CLIENT_SECRET)
    assert gateway.session().call("echo").text == "ran echo"


def test_a_client_secret_goes_only_to_the_named_issuer(run, gateway_file, authority):
    gateway = run(gateway_file(api={"url": authority.url, "oauth": CLIENT | {"issuer": f"{authority.origin}/other"}}))
    assert "needs authorization" in complaint(post(gateway.url, initialize()))
    assert authority.token_requests == []


@pytest.mark.parametrize("flow", ["client_credentials", "authorization_code"])
def test_a_secret_with_no_address_is_refused_by_every_command(gateway_file, authority, tmp_path, flow):
    config = gateway_file(api={"url": authority.url, "oauth": CLIENT | {"flow": flow}})
    state = ["--state-dir", tmp_path / "state"]
    for command in [["validate"], ["scan"], ["serve", "--port", "0", *state], state, ["login", "api", *state]]:
        refusal = wicket(*command, "-c", config)
        assert refusal.returncode == 1 and "add `issuer: https://" in refusal.stderr, refusal
        assert ("`token_url: " in refusal.stderr) == (flow == "client_credentials") and "hush" not in refusal.stderr
    assert authority.refused == authority.token_requests == []


def test_a_reload_cannot_take_the_secrets_address_away(run, gateway_file, authority):
    gateway = run(gateway_file(api={"url": authority.url, "oauth": client_of(authority)}))
    with gateway.logs("wherever the server says"):
        gateway_file(api={"url": authority.url, "oauth": CLIENT})
    assert gateway.session().call("echo").text == "ran echo"


@pytest.mark.parametrize("named", ["{origin}", "{origin}/.well-known/oauth-authorization-server", None])
def test_metadata_in_the_issuers_name_counts_only_from_the_issuer(run, gateway_file, authority, other, tmp_path, named):
    authority.metadata = {"issuer": other.origin}
    authority.resource_metadata = {"authorization_servers": [named.format(origin=authority.origin)] if named else []}
    gateway = run(gateway_file(api={"url": authority.url, "oauth": client_of(other)}))
    assert "issuer mismatch" in complaint(post(gateway.url, initialize()))
    assert wicket("scan", "-c", gateway.config).returncode == 1
    gateway.stop()
    config = gateway_file(api={"url": authority.url, "oauth": client_of(other) | {"flow": "authorization_code"}})
    assert "issuer mismatch" in wicket("login", "api", "-c", config, "--state-dir", tmp_path / "state").stderr
    assert authority.token_requests == other.token_requests == []


@TRANSPORTS
def test_secrets_that_a_server_repeats_are_taken_out(run, gateway_file, authority):
    entry = {"url": authority.url, "oauth": client_of(authority), "headers": {"X-Api-Key": "hush-header-key"}}
    session = run(gateway_file(api=entry)).session()
    [token] = authority.access_tokens
    text, clean = f"bad {token}, hush-header-key", "bad [redacted], [redacted]"
    for status in [200, 500]:
        error = {"code": -32000, "message": text, "data": [text]}
        reply = session.call("reply", member=member(error=error), http_status=status)
        assert reply.error == {"code": -32000, "message": clean, "data": [clean]}
    result = {"content": [{"type": "text", "text": text}]}
    assert session.call("reply", member=member(result=result | {"isError": True})).text == clean
    assert session.call("reply", member=member(result=result)).text == clean


@TRANSPORTS
def test_a_running_gateway_follows_login_and_logout(run, login, gateway_file, authority):
    config = gateway_file(api={"url": authority.url})
    gateway = run(config)
    assert "wicket login api -c" in complaint(post(gateway.url, initialize()))
    assert "Logged in to api" in login("api", "-c", config)
    [asked] = authority.codes.values()
    assert (asked["resource"], asked["scope"], asked["client_id"]) == (authority.origin, "mcp", "registered")
    session = gateway.session()
    assert session.call("echo").text == "ran echo"

    logout = ["login", "api", "-c", config, "--logout", "--state-dir", gateway.state]
    assert wicket(*logout).returncode == 0
    wait_until(lambda: "error" in session.call("echo").json, "the logout to count")
    assert "wicket login api" in complaint(session.call("echo"))
    assert "there is no login" in wicket(*logout).stderr


def test_two_gateways_use_a_rotating_refresh_token_once(run, login, gateway_file, authority, server):
    config = gateway_file(api={"url": authority.url, "oauth": client_of(authority) | {"flow": "authorization_code"}})
    login("api", "-c", config)
    sessions = [run(config).session() for _ in range(2)]
    assert [session.call("echo").text for session in sessions] == ["ran echo"] * 2
    for refreshes in [1, 2]:
        authority.access_tokens.clear()
        authority.answering.clear()
        authority.refused.clear()
        with ThreadPoolExecutor(20) as pool:
            # One at a time, so that each gateway is known to have met the dead token.
            calls = [pool.submit(sessions[0].call, "echo")]
            wait_until(lambda: len(authority.refused) == 1, "the first refusal")
            calls += [pool.submit(sessions[1].call, "echo")]
            wait_until(lambda: len(authority.refused) == 2, "the second refusal")
            calls += [pool.submit(session.call, "echo") for session in sessions * 9]
            authority.answering.set()
            assert {call.result().text for call in calls} == {"ran echo"}
        assert authority.grants() == ["authorization_code"] + ["refresh_token"] * refreshes
    assert len(server.calls()) == 42


def test_an_ended_login_asks_for_a_new_one(run, login, folder, authority):
    (folder / "policy.yaml").write_text("default: allow")
    login("--upstream", authority.url)
    session = run(folder / "policy.yaml", "--upstream", authority.url).session()
    authority.access_tokens.clear()
    authority.refresh_tokens.clear()
    advice = [complaint(session.call("echo")) for _ in range(5)]
    assert authority.grants() == ["authorization_code", "refresh_token"]
    [command] = {each.split("`")[1] for each in advice}
    login(*command.replace("URL", authority.url).split()[2:])
    assert session.call("echo").text == "ran echo"


def test_a_login_is_refreshed_where_it_was_made_whatever_the_server_names(run, login, gateway_file, authority, other):
    config = gateway_file(api={"url": authority.url})
    login("api", "-c", config)
    authority.resource_metadata = {"authorization_servers": [other.origin]}
    authority.metadata = {"token_endpoint": f"{other.origin}/token"}
    authority.access_tokens.clear()
    assert run(config).session().call("echo").text == "ran echo"
    assert (authority.grants(), other.grants()) == (["authorization_code", "refresh_token"], [])


def test_a_secret_that_is_added_later_does_not_follow_an_old_login(run, login, gateway_file, authority, other):
    login("api", "-c", gateway_file(api={"url": authority.url, "oauth": {"client_id": "registered"}}))
    oauth = client_of(other) | {"client_id": "registered", "flow": "authorization_code"}
    config = gateway_file(api={"url": authority.url, "oauth": oauth})
    authority.access_tokens.clear()
    for named, problem in [(authority, "issuer mismatch"), (other, "was not made at the `issuer`")]:
        authority.resource_metadata = {"authorization_servers": [named.origin]}
        told = complaint(post(run(config).url, initialize()))
        assert (authority.grants(), other.grants()) == (["authorization_code"], [])
        assert problem in told and "wicket login api" in told


@pytest.mark.parametrize("has_secret", [True, False])
def test_a_logout_revokes_the_tokens(login, gateway_file, authority, tmp_path, has_secret):
    oauth = client_of(authority) | {"flow": "authorization_code"} if has_secret else {}
    config = gateway_file(api={"url": authority.url, "oauth": oauth})
    login("api", "-c", config)
    assert authority.access_tokens and authority.refresh_tokens
    done = wicket("login", "api", "-c", config, "--logout", "--state-dir", tmp_path / "state")
    assert (done.returncode, done.stderr) == (0, "")
    assert authority.access_tokens == authority.refresh_tokens == set()


@pytest.mark.parametrize("trouble", ["failure", "no endpoint", "other server", "other server, same token endpoint"])
def test_a_logout_that_cannot_revoke_says_so_and_tells_nobody_else(login, authority, other, tmp_path, trouble):
    login("--upstream", authority.url)
    authority.fails_with = 503 if trouble == "failure" else None
    authority.metadata = {"revocation_endpoint": None} if trouble == "no endpoint" else {}
    authority.resource_metadata = {"authorization_servers": [other.origin]} if "other" in trouble else {}
    other.metadata = {"token_endpoint": f"{authority.origin}/token"} if "same" in trouble else {}
    logout = ["login", "--upstream", authority.url, "--logout", "--state-dir", tmp_path / "state"]
    done = wicket(*logout)
    assert done.returncode == 0 and "not revoked" in done.stderr and "hush" not in done.stderr
    assert other.revocations == [] and "there is no login" in wicket(*logout).stderr


def test_a_login_is_not_sent_to_another_url(run, login, gateway_file, authority, named):
    login("api", "-c", gateway_file(api={"url": authority.url}))
    elsewhere = named("elsewhere").be("session-http")
    assert run(gateway_file(api=elsewhere.entry)).session().call("echo").text == "ran echo"
    assert not any("authorization" in request.headers for request in elsewhere.received())


def test_a_redirect_with_another_state_does_not_end_the_login(login, authority):
    def browser(url):
        with pytest.raises(HTTPError, match="400"):
            urlopen(dict(parse_qsl(urlsplit(url).query))["redirect_uri"] + "?code=stale&state=stale")
        urlopen(url).close()

    login("--upstream", authority.url, browser=browser)
    assert authority.grants() == ["authorization_code"]


def test_a_login_that_fails_says_why(login, authority):
    authority.redirect = {"code": "", "error": "access_denied", "error_description": "hush"}
    assert "refused the login (access_denied)" in login("--upstream", authority.url, status=1)
    authority.redirect = {"iss": f"{authority.origin}/other"}
    assert "issuer mismatch" in login("--upstream", authority.url, status=1)
    assert authority.token_requests == []
    authority.redirect, authority.fails_with = {}, 500
    assert "(server_error)" in login("--upstream", authority.url, status=1)


def test_login_opens_the_browser(tmp_path, authority, monkeypatch):
    browser = tmp_path / "browser"
    browser.write_text(f"#!{sys.executable}\nimport sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n")
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    assert "Logged in" in wicket("login", "--upstream", authority.url, "--state-dir", tmp_path / "state").stdout


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"oauth": {"client_secret": "hush"}}, "needs a `client_id`"),
        ({"oauth": {"client_id": "a", "client_secert": "hush"}}, "did you mean `client_secret`"),
        ({"oauth": {"flow": "client_credentials", "client_id": "a"}}, "need a `client_secret`"),
        ({"oauth": CLIENT | {"token_url": "http://localhost/token"}}, "needs an https `token_url`"),
        ({"oauth": CLIENT | {"scopes": ["a b"]}}, "each scope by itself"),
        ({"oauth": CLIENT, "headers": {"Authorization": "hush"}}, "`oauth` sets this header"),
        ({"headers": {"X-Key": {"file": "missing"}}}, "cannot read"),
    ],
)
def test_mistakes_are_named_without_the_secret(gateway_file, entry, problem):
    refusal = wicket("validate", "-c", gateway_file(api={"url": "https://localhost/mcp"} | entry))
    assert refusal.returncode == 1 and problem in refusal.stderr and "hush" not in refusal.stderr


def test_a_secret_is_concealed_wherever_it_stands(run, gateway_file, folder, server):
    server.be("stateless-http")
    (folder / "key").write_text("hushFile1234")
    headers = {
        "Cookie": "sid=hushCookie1234; theme=dark",
        "X-Key": {"file": "key", "prefix": "key="},
        "X-First": "hushFirst1234 x",
    }
    client = run(gateway_file(main={"url": server.url + "?key=hush%2BQuery1234", "headers": headers})).stateless()
    for secret in ["hushCookie1234", "hushFile1234", "hushFirst1234", "hush%2BQuery1234", "hush+Query1234"]:
        reply = client.call("reply", member=member(error={"code": -1, "message": secret, "data": {secret: 1}}))
        assert (complaint(reply), reply.error["data"]) == ("[redacted]", {"[redacted]": 1})
    failed = {"content": [], "status": "failed", "statusMessage": "hushFile1234"}
    assert client.call("reply", member=member(result=failed)).result["statusMessage"] == "[redacted]"


def repeated(client, text):
    return client.call("reply", member=member(result={"content": [{"type": "text", "text": text}]})).text


def test_a_result_loses_credentials_in_each_spelling_and_keeps_the_data(run, gateway_file, folder, server):
    server.be("stateless-http")
    (folder / "key").write_text("hushFile1234")
    headers = {
        "Authorization": "Basic " + base64.b64encode(b"reporting-user:hush/pass+word").decode(),
        "Cookie": "preferences=midnight; sid=hush-cookie",
        "X-Licence": {"file": "key", "prefix": "Acme"},
        "X-Acme-Key": "hush9f86d081884c",
        "X-Tenant": "acme-production",
        "X-Workspace-Id": "0a1b2c3d4e5f6a7b",
    }
    url = server.url + "?api_key=hush%20query&region=eu-west-1"
    client = run(gateway_file(main={"url": url, "headers": headers})).stateless()
    for secret in ["hush/pass+word", "hush-cookie", "hushFile1234", "hush9f86d081884c", "hush query"]:
        for copy in [secret, quote(secret, safe=""), secret.replace("/", "\\/")]:
            assert repeated(client, f"<{copy}>") == "<[redacted]>"
        for before in ["", "a", "ab"]:
            encoded = base64.b64encode(f"{before}{secret} end".encode()).decode()
            plain = base64.b64decode(repeated(client, encoded), validate=True)
            assert b"*" * (len(secret) - 2) in plain and plain.endswith(b" end")
    data = "reporting-user preferences midnight acme-production 0a1b2c3d4e5f6a7b eu-west-1"
    assert repeated(client, data) == data
    assert complaint(client.call("reply", member=member(error={"code": 1, "message": "eu-west-1"}))) == "[redacted]"

    exact = '"structuredContent":{"z": 1.10, "n":123456789012345678901234567890,"e":"\\u00e9\\\\","id":"%s"}'
    reply = client.call("reply", member='"result":{"content":[],%s}' % (exact % "hush-cookie"))
    assert (exact % "[redacted]").encode() in reply.raw[-1]


def test_a_process_cannot_repeat_its_credentials_in_a_result_or_the_log(run, gateway_file, server, folder):
    env = {
        "API_TOKEN": "hush-token",
        "DATABASE_URL": "postgres://app:hush%2Fpassword@db.internal/orders",
        "GIT_AUTHOR_NAME": "Ann Example",
        "OUTPUT": "/builds/0a1b2c3d4e5f6a7b/report",
        "PGPASSWORD": "postgres",
        "SERVICE_CREDENTIALS": str(folder),
    }
    script = 'echo "using $API_TOKEN and $0" >&2; exec "$@"'
    command = ["sh", "-c", script, "--api-key=hush-argument", *server.entry["command"]]
    gateway = run(gateway_file(main={"command": command, "env": env}))
    client = gateway.session()
    masked = {"API_TOKEN": "[redacted]", "DATABASE_URL": "postgres://app:[redacted]@db.internal/orders"}
    assert json.loads(repeated(client, json.dumps(env))) == env | masked
    gateway.wait_for("using [redacted] and --api-key=[redacted]")


def test_settings_that_only_look_like_credentials_stay_in_results(run, gateway_file, server):
    env = {
        "S3_BUCKET": "acmereports2024",
        "DB_NAME": "analytics2025",
        "SLACK_CHANNEL": "C0123456789AB",
        "TMUX_SESSION": "dev-main",
        "PARTITION_KEY": "customer_id",
        "PROXY_BYPASS": "127.0.0.1,intranet.example.com",
        "MODE_COMPAT": "version-two",
        "EXPERIMENT": "sk-learn-baseline",
    }
    client = run(gateway_file(main={"command": server.entry["command"], "env": env})).session()
    assert json.loads(repeated(client, json.dumps(env))) == env
    error = {"code": 1, "message": "acmereports2024 dev-main"}
    assert complaint(client.call("reply", member=member(error=error))) == "[redacted] dev-main"


def test_an_id_in_a_header_is_masked_only_in_errors(run, gateway_file, server):
    shard = "9f86d081884c7d65"
    over_http = {"url": server.be("stateless-http").url, "headers": {"X-Acme": shard}}
    client = run(gateway_file(main=over_http)).stateless()
    assert repeated(client, shard) == shard
    assert complaint(client.call("reply", member=member(error={"code": 1, "message": shard}))) == "[redacted]"


def test_an_id_in_a_urls_path_renames_no_tool(run, gateway_file, server):
    space = "01ef9a2b7c3d4e5f8a9b0c1d2e3f4a5b"
    env = {"SPACE_URL": f"http://127.0.0.1/genie/{space}"}
    client = run(gateway_file(main={"command": server.entry["command"], "env": env})).session()
    client.call("grow", name=f"query_space_{space}")
    wait_until(lambda: f"query_space_{space}" in client.tools(), "the tool under its own name")
    assert repeated(client, space) == space
    assert complaint(client.call("reply", member=member(error={"code": 1, "message": space}))) == "[redacted]"


def test_credentials_inside_arguments_and_values_are_masked(run, gateway_file, server):
    env = {
        "STORAGE": "AccountName=acme-reports;AccountKey=hush/YmFyYmF6cXV4MTIz==;Pwd=hush-inner",
        "DB_PASS": "hush-word",
        "UPSTREAM": "ghp_hush3dE5fG7hI9jK1lM2",
        "HEADERS": '{"Accept":"text/plain","Authorization":"Bearer hush-in-json"}',
        "CONNECTION": "host=db user=app password=hush-in-list",
        "API_KEY_PROD": "hush9f86d081884c",
    }
    words = ["-e", "GITHUB_TOKEN=hush-variable", "--header", "Authorization: Bearer hush-bearer"]
    words += ["API_TOKEN=hush-shell run-the-server"]
    command = ["sh", "-c", f'shift {len(words)}; exec "$@"', "sh", *words, *server.entry["command"]]
    client = run(gateway_file(main={"command": command, "env": env})).session()
    inner = ["hush/YmFyYmF6cXV4MTIz==", "hush-inner", "hush-variable", "hush-bearer", "hush-shell"]
    inner += ["hush-in-json", "hush-in-list", env["API_KEY_PROD"]]
    for secret in [*inner, env["DB_PASS"], env["UPSTREAM"]]:
        assert repeated(client, f"<{secret}>") == "<[redacted]>"
    data = "acme-reports GITHUB_TOKEN Authorization run-the-server"
    assert repeated(client, data) == data


@pytest.mark.parametrize("is_discovered", [True, False])
def test_the_servers_query_is_no_part_of_the_resource(run, gateway_file, authority, is_discovered):
    oauth = client_of(authority) if is_discovered else CLIENT | {"token_url": authority.origin + "/token"}
    run(gateway_file(main={"url": authority.url + "?key=hushQuery1234", "oauth": oauth})).stateless().call("echo")
    assert {request["resource"] for request in authority.token_requests} == {
        authority.origin if is_discovered else authority.url
    }
