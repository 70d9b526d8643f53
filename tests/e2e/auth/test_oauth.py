"""The gateway as an OAuth resource server, against a local issuer."""

import asyncio
import json
import re
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx2
import jwt
import pytest
import trustme
from mcp import Client
from mcp.client.oauth import BrowserAuth

from harness import Stateless, initialize, message, post, rename_over, tool_call, wait_until, wicket
from harness.grants import Grants
from harness.issuer import AUDIENCE, Issuer, Key
from harness.wire import exchange, messages

METADATA = "/.well-known/oauth-protected-resource"
PUBLIC = "https://mcp.example"


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


@pytest.fixture
def configure(folder, server):
    """Writes a gateway file with the servers `main` and `other`."""
    server.be("stateless-http")

    def configure(policy="default: allow", **top):
        rename_over(folder / "policy.yaml", policy)
        servers = {name: server.entry | {"policy": "policy.yaml"} for name in ("main", "other")}
        rename_over(folder / "gateway.json", json.dumps({"servers": servers} | top))
        return folder / "gateway.json"

    return configure


@pytest.fixture
def protect(start, configure, issuer):
    def protect(policy="default: allow", **oauth):
        return start(configure(policy, oauth={"issuer": issuer.url, "audience": AUDIENCE} | oauth))

    return protect


def bearer(token):
    return {"Authorization": token and f"Bearer {token}"}


def call(gateway, token, tool="echo", /, **arguments):
    return Stateless(gateway.url_of("main")).post(tool_call(tool, **arguments), bearer(token))


def challenge(reply):
    header = reply.headers["WWW-Authenticate"]
    assert re.fullmatch(r'Bearer( \w+="[^"\\]*",?)*', header)
    return dict(re.findall(r'(\w+)="([^"]*)"', header))


@contextmanager
def listening(gateway, token):
    """An open stream, past its acknowledgement."""
    request = message("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    body, headers = Stateless(gateway.url).dress(request)
    with exchange("POST", gateway.url, body, {**headers, **bearer(token)}) as response:
        events = messages(response)
        assert b"acknowledged" in next(events)
        yield events


def test_claims_reach_the_policy_and_the_token_goes_nowhere(protect, issuer, server):
    admins = {"conditions": [{"path": "caller.claims.org.role", "op": "eq", "value": "admin"}]}
    gateway = protect(json.dumps({"tools": {"echo": {"require": [admins]}}}))
    tokens = [issuer.token(sub=role, org={"role": role}) for role in ("admin", "guest")]
    assert [call(gateway, token).outcome for token in tokens * 2] == ["ran", "denied"] * 2
    assert issuer.fetches == 1
    gateway.stop()
    rows = [tuple(row) for row in gateway.audit()]
    assert any("oauth:admin" in row for row in rows)
    seen = f"{gateway.whole_log()} {server.received()} {rows}"
    assert not any(token.split(".")[2] in seen for token in tokens)


def test_a_session_is_its_subjects_and_each_call_has_its_own_tokens_claims(protect, issuer):
    admins = {"conditions": [{"path": "caller.claims.role", "op": "eq", "value": "admin"}]}
    url = protect(json.dumps({"tools": {"echo": {"require": [admins]}}})).url_of("main")
    session = {"Mcp-Session-Id": post(url, initialize(), bearer(issuer.token(role="admin"))).headers["Mcp-Session-Id"]}

    def echo(**claims):
        return post(url, tool_call("echo"), session | bearer(issuer.token(**claims)))

    assert echo(role="admin").outcome == "ran"
    assert echo(role="admin", sub="another").status == 404
    assert echo(role="guest").outcome == "denied"


def test_a_token_with_any_fault_is_refused(protect, issuer, server):
    shared, encrypting, narrow = Key("shared"), Key("encrypting"), Key("narrow", "RS256")
    shared.jwk = {"kty": "oct", "kid": "shared", "k": jwt.utils.base64url_encode(b"s" * 32).decode()}
    encrypting.jwk["use"] = "enc"
    narrow.algorithm = "PS256"
    issuer.keys += [shared, encrypting, narrow]
    gateway, now = protect(), int(time.time())
    claims = jwt.decode(issuer.token(), options={"verify_signature": False})
    for token, words in [
        (issuer.token(iss=issuer.url + "/"), "another issuer"),
        (issuer.token(iss=[issuer.url]), "another issuer"),
        (issuer.token(iss=None), "another issuer"),
        (issuer.token(aud="elsewhere"), "audience"),
        (issuer.token(aud=None), "audience"),
        (issuer.token(exp=now - 1), "expired"),
        (issuer.token(exp=None), "exp claim"),
        (issuer.token(exp=str(now + 600)), "exp claim"),
        (issuer.token(nbf=now + 300), "not valid yet"),
        (issuer.token(sub=None), "sub claim"),
        (issuer.token(sub="a\nb"), "sub claim"),
        (issuer.token(sub="a" * 256), "sub claim"),
        (issuer.token(padding="x" * 16384), "bytes long"),
        (issuer.token(Key("first")), "signature"),
        (issuer.token(Key('odd"\r\nid')), "no key"),
        (issuer.token(encrypting), "no key"),
        (issuer.token(narrow), "no key"),
        (issuer.token(header={"kid": "first", "crit": ["x"], "x": 1}), "critical"),
        (jwt.encode(claims, "s" * 32, "HS256", {"kid": "shared"}), "algorithm"),
        (jwt.encode(claims, None, "none"), "well-formed"),
        ("a.b.c", "well-formed"),
    ]:
        reply = call(gateway, token)
        assert (reply.status, challenge(reply)["error"]) == (401, "invalid_token"), words
        assert words in challenge(reply)["error_description"] == reply.error["message"]
    assert server.calls() == []
    assert call(gateway, issuer.token(aud=["elsewhere", AUDIENCE], nbf=now + 5)).outcome == "ran"


def test_each_kind_of_key_works_unless_its_algorithm_is_left_out(protect, issuer):
    allowed = ["RS256", "PS512", "ES256", "ES384", "EdDSA"]
    issuer.keys = [Key(name, name) for name in [*allowed, "RS384"]]
    gateway = protect(algorithms=allowed)
    for header in (None, {}):
        assert [call(gateway, issuer.token(key, header)).status for key in issuer.keys] == [200] * 5 + [401]


def test_only_one_bearer_header_is_taken(protect, issuer):
    gateway, token = protect(), issuer.token()
    assert post(gateway.url, initialize(), {"Authorization": f"bearer {token}"}).status == 200
    for url, header in [(gateway.url, f"Basic {token}"), (f"{gateway.url}?access_token={token}", None)]:
        reply = post(url, initialize(), {"Authorization": header})
        assert reply.status == 401 and "error" not in challenge(reply)
    with closing(HTTPConnection(urlsplit(gateway.url).netloc)) as connection:
        connection.putrequest("POST", "/mcp")
        for _ in range(2):
            connection.putheader("Authorization", f"Bearer {token}")
        connection.endheaders()
        reply = connection.getresponse()
        assert (reply.status, challenge(reply)["error"]) == (400, "invalid_request")


def test_challenges_lead_to_the_metadata_and_name_the_scopes(protect, issuer):
    gateway = protect(scopes=["tools", "files:read"])
    base = gateway.url.removesuffix("/mcp")
    wanted = {"resource_metadata": f"{base}{METADATA}/servers/main/mcp", "scope": "tools files:read"}
    assert challenge(call(gateway, None)) == wanted
    reply = call(gateway, issuer.token(scope="tools files:readme"))
    assert reply.status == 403 and challenge(reply).items() > (wanted | {"error": "insufficient_scope"}).items()
    for claims in [{"scope": "files:read more tools"}, {"scp": ["tools", "files:read"]}]:
        assert call(gateway, issuer.token(**claims)).outcome == "ran"
    for path in ["", "/mcp", "/sse", "/servers/main/mcp", "/servers/absent/mcp"]:
        assert post(base + METADATA + path, None, verb="GET").json == {
            "resource": base + path,
            "authorization_servers": [issuer.url],
            "bearer_methods_supported": ["header"],
            "scopes_supported": ["tools", "files:read"],
        }
    assert post(base + METADATA, None, {"Host": "other.example"}, "GET").status == 403
    assert post(gateway.url_of("a,b=c"), initialize()).status == 404


@pytest.mark.parametrize("path", ["", "/wicket"])
def test_the_public_url_is_the_address_and_the_audience(start, configure, issuer, path):
    public = PUBLIC + path
    gateway = start(configure(), "--public-url", f"{public}/mcp", "--oauth-issuer", issuer.url)
    base, proxied = gateway.url.removesuffix("/mcp"), {"Host": "mcp.example", "Origin": PUBLIC}
    for url in [gateway.url, f"{base}{path}/mcp"]:
        assert challenge(post(url, initialize(), proxied)) == {"resource_metadata": f"{PUBLIC}{METADATA}{path}/mcp"}
    assert post(f"{base}{METADATA}{path}/mcp", None, proxied, "GET").json["resource"] == f"{public}/mcp"
    urls = [gateway.url, gateway.url_of("main"), gateway.url_of("other")]
    for audience, statuses in [
        (public, [200, 200, 200]),
        (f"{public}/mcp", [200, 200, 200]),
        (f"{public}/servers/main/mcp", [401, 200, 401]),
        (f"{public}.org/mcp", [401, 401, 401]),
    ]:
        headers = proxied | bearer(issuer.token(aud=audience))
        assert [Stateless(url).post(message("tools/list"), headers).status for url in urls] == statuses, audience
    with exchange("GET", f"{base}/sse", None, bearer(issuer.token(aud=public))) as response:
        assert next(messages(response)).startswith(f"{path}/message?".encode())


def test_a_new_key_works_at_once_and_unknown_ones_cause_few_fetches(protect, issuer):
    gateway = protect()
    assert call(gateway, issuer.token()).outcome == "ran"
    issuer.keys.append(Key("second"))
    with ThreadPoolExecutor(20) as pool:
        tokens = [issuer.token(issuer.keys[1], jti=str(number)) for number in range(20)]
        assert {reply.outcome for reply in pool.map(lambda token: call(gateway, token), tokens)} == {"ran"}
    assert issuer.fetches == 2
    began = time.monotonic()
    assert {call(gateway, issuer.token(Key(str(number)))).status for number in range(30)} == {401}
    assert issuer.fetches <= 5 + (time.monotonic() - began) // 10


def test_a_withdrawn_key_ends_its_tokens_and_their_streams(protect, issuer):
    issuer.keys.append(Key("second"))
    gateway = protect(jwks_refresh="1s")
    old, kept = map(issuer.token, issuer.keys)
    with listening(gateway, old) as ending, listening(gateway, kept) as lasting:
        del issuer.keys[0]
        assert list(ending) == []
        assert call(gateway, old).status == 401
        assert call(gateway, kept, "grow", name="grown").outcome == "ran"
        assert b"list_changed" in next(lasting)


def test_expiry_ends_a_stream_and_lets_a_running_call_finish(protect, issuer, server, tmp_path):
    gateway = protect()
    assert call(gateway, issuer.token()).outcome == "ran"
    token = issuer.token(exp=int(time.time()) + 4)
    with listening(gateway, token) as events, ThreadPoolExecutor() as pool:
        running = pool.submit(call, gateway, token, "hold", until=str(tmp_path / "done"))
        assert list(events) == []
        (tmp_path / "done").touch()
        assert running.result().outcome == "ran"
    assert server.calls() == ["echo", "hold"]
    assert call(gateway, token).status == 401


def test_without_the_issuer_nobody_gets_in_until_it_is_back(protect, issuer):
    issuer.down = True
    gateway, token = protect(jwks_refresh="1s"), issuer.token()
    reply = call(gateway, token)
    assert reply.status == 503 and "HTTP 500" in reply.error["message"]
    issuer.down = False
    wait_until(lambda: call(gateway, token).status == 200, "the keys")
    with gateway.logs("cannot fetch the issuer's keys"):
        issuer.down = True
    assert call(gateway, token).status == 200
    wait_until(lambda: call(gateway, token).status == 503, "the keys to grow too old")


def test_an_issuers_bad_answers_are_named(protect, issuer):
    gateway = protect(jwks_refresh="1s")
    for metadata, key_set, words in [
        ({"issuer": f"{issuer.url}/other"}, {}, "names another issuer"),
        ({"jwks_uri": issuer.url.replace("http", "ftp")}, {}, "cannot be used"),
        ({}, {"padding": "x" * (1 << 20)}, "larger than"),
        ({}, {"keys": [issuer.keys[0].jwk] * 65}, "over 64"),
    ]:
        with gateway.logs(words):
            issuer.metadata, issuer.key_set = metadata, key_set
        reply = call(gateway, issuer.token(Key("new")))
        assert reply.status == 503 and words in reply.error["message"]


def test_keys_are_found_by_openid_discovery_or_a_given_url_and_over_tls(start, configure, folder):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    with Issuer(context) as issuer:
        issuer.url += "/realm"
        issuer.metadata_path = "/realm/.well-known/openid-configuration"
        oauth = {"issuer": issuer.url, "audience": AUDIENCE}
        gateway = start(configure(oauth=oauth))
        assert "certificate" in call(gateway, issuer.token()).error["message"]
        with gateway.reloads():
            configure(oauth=oauth | {"ca": "ca.pem"})
        assert call(gateway, issuer.token()).outcome == "ran"
        issuer.metadata_path = "/nowhere"
        with gateway.reloads():
            configure(oauth=oauth | {"ca": "ca.pem", "jwks_url": f"{issuer.origin}/keys"})
        assert call(gateway, issuer.token()).outcome == "ran"


def test_a_reload_ends_the_streams_that_it_no_longer_allows(start, configure, issuer):
    gateway, token = start(configure()), issuer.token()
    assert post(gateway.url.removesuffix("/mcp") + METADATA, None, verb="GET").status == 404
    oauth = {"issuer": issuer.url, "audience": AUDIENCE}
    for before, top in [(None, {"oauth": oauth}), (token, {"oauth": oauth | {"audience": "new"}})]:
        with listening(gateway, before) as events:
            with gateway.reloads():
                configure(**top)
            assert list(events) == []
        assert call(gateway, before).status == 401
    for top, status in [({"public_url": PUBLIC}, 401), ({}, 200)]:
        with gateway.reloads():
            configure(**top)
        assert call(gateway, None).status == status


def test_grants_work_beside_an_issuer_and_revoking_ends_a_waiting_request(protect, server, tmp_path):
    gateway = protect(scopes="tools")
    grants = Grants(gateway.state)
    token = grants.create("ci")
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(call, gateway, token, "hold", until=str(tmp_path / "never"))
        wait_until(server.calls, "the held call")
        grants.revoke("ci")
        assert "may have acted" in waiting.result().error["message"]
    reply = call(gateway, token)
    assert (reply.status, challenge(reply)["error"]) == (401, "invalid_token")
    assert "resource_metadata" in challenge(reply)


def test_allowing_anonymous_callers_does_not_excuse_a_bad_token(start, configure, issuer):
    gateway = start(configure(), "--oauth-issuer", issuer.url, "--oauth-audience", AUDIENCE, "--allow-anonymous")
    assert [call(gateway, token).status for token in (None, issuer.token(), issuer.token(aud="x"))] == [200, 200, 401]


def test_unsafe_settings_are_refused(configure, issuer):
    good = {"issuer": issuer.url, "audience": AUDIENCE}
    for oauth, words in [
        ({}, "has no `issuer`"),
        ({"issuer": issuer.url}, "--oauth-audience"),
        (good | {"issuer": "http://issuer.invalid"}, "use https"),
        (good | {"jwks_url": "http://issuer.invalid/keys"}, "use https"),
        (good | {"algorithms": ["HS256"]}, "choose from"),
        (good | {"audience": []}, "is empty"),
        (good | {"scopes": ['a"b']}, "one word"),
    ]:
        done = wicket("validate", "-c", configure(oauth=oauth))
        assert done.returncode != 0 and words in done.stderr, oauth


def test_the_official_client_finds_the_issuer_from_the_challenge(start, configure, issuer):
    gateway = start(configure())
    with gateway.reloads():
        configure(public_url=gateway.url, oauth={"issuer": issuer.url, "scopes": ["tools"]})

    async def agent():
        async with httpx2.AsyncClient(follow_redirects=True) as browser, asyncio.TaskGroup() as tabs:

            async def open_url(url):
                tabs.create_task(browser.get(url))

            async with Client(gateway.url_of("main"), auth=BrowserAuth("tests", open_url=open_url)) as client:
                return await client.call_tool("echo", {})

    assert not asyncio.run(agent()).is_error
    assert (issuer.authorized["resource"], issuer.authorized["scope"]) == (gateway.url_of("main"), "tools")
