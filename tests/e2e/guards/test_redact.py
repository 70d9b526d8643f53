"""The built-in `redact` plugin. Every key here is made up, and is put together from parts."""

import base64
import json

import pytest

from harness import wicket

MASK = "[REDACTED]"
NOISE = "q7Zk2Lm9Xw4Rt8Vb1Nc6Hd3Jf5Gs0PyAeUiO"
AWS = "AK" + "IA" + NOISE[:16].upper()
GITHUB = "gh" + "p_" + NOISE
JWT = ".".join(["ey" + "J" + NOISE, "ey" + "J" + NOISE, NOISE])
BEGIN, END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
LINE = (NOISE + "/+" + NOISE)[:64]

# What comes before a secret, the secret, and what follows it.
SECRETS = [
    ("id ", AWS, "."),
    ("é😀", GITHUB, "é"),
    ("", "sk" + "-proj-" + NOISE, "\n"),
    ("token ", "wk" + "t_" + "9f8e7d6c5b4a3021" * 4, "\n"),
    ("jwt=", JWT, "; Path=/"),
    ("Authorization: Bearer ", NOISE, "\r\nHost: a"),
    ("postgres://app:", "p@ss:w0rd", "@db/main"),
    ("DB_PASSWORD=", "a&b;c\\qd", "\nHOME=/root"),
    ("?user=a&password=", "letmein", "&next=1"),
    ("password: ", "letmein", "\n"),
    ('api_key = "', 'two \\" words', '"'),
    ('const API_KEY: &str = "', "9f8e7d6c5b4a39281706", '";'),
    ('password = """', "Hunter2xyz9", '"""'),
    ("User Id=sa;Password=", "letmein", ";Encrypt=true"),
    ("host=db password=", "letmein", " dbname=x"),
    ("datasource.password=", "Xk9(mQ2zLp", "\n"),
    ("postgres://app:", "ab3/Xk9+zQ", "@db/x"),
    ("run --token ", NOISE, " now"),
    ("a\n", f"{BEGIN}\n{LINE}\n{LINE}\nAb==\n{END}", "\nb"),
    ("", f"{BEGIN}\n2: {LINE}\n3: Ab==\n4: {END}", ""),
    ("", f"{BEGIN}\n{LINE}\n{LINE[:9]}", "\n$ ls"),
    ("$ tail key\n", f"{LINE}\nAb==\n{END}", "\n"),
    ("\x1b[1;31m", AWS, "\x1b[0m"),
    ("\x1b[01;31m\x1b[K", f"{GITHUB[:3]}\x1b[m\x1b[K{GITHUB[3:]}", "\n"),
    ("\x1b[34mpassword\x1b[0m: \x1b[32m", "hunter2", "\x1b[0m\n"),
    ('log {"out":"a\\n', "\\u0041" + AWS[1:], '\\nb"}'),
    ('log {"url":"redis:\\/\\/:', "hunter2", '@cache"}'),
]
ORDINARY = [
    "PWD=/home/app1 OLDPWD=/tmp",
    "password = getpass('Password: ')",
    "def login(user: str, password: str) -> Token:",
    "connect(password=password, token=self.token)",
    "PASSWORD=${PASSWORD} https://user:${PASS}@host http://host:80/a@b",
    "fn check(password: &str, secret: &[u8]) {} const BAD_PASSWORD: i32 = 108;",
    "max_tokens=4096 nextPageToken=" + NOISE,
    f"if line == '{BEGIN}': pass",
    f"-----BEGIN CERTIFICATE-----\n{LINE}\n-----END CERTIFICATE-----",
    f"data:image/png;base64,AA/{AWS}/AA",
    "ann@example.com",
]


@pytest.fixture
def redacting(start, gateway_file, server):
    def redacting(**config):
        plugins = [{"use": "redact", "name": "redact", "config": config}]
        return start(gateway_file(main=server.entry | {"plugins": plugins})).session()

    return redacting


def shown(session, text):
    return session.call("large", text=text, times=1)


def answered(session, **result):
    return session.call("reply", member='"result":' + json.dumps({"content": []} | result))


def test_secrets_are_masked_at_each_depth_and_ordinary_text_is_kept(redacting):
    session = redacting()
    pairs = [(before + secret + after, before + MASK + after) for before, secret, after in SECRETS]
    for given, wanted in [*pairs, *zip(ORDINARY, ORDINARY, strict=True)]:
        assert shown(session, f"{given}\n\n> {given}").text == f"{wanted}\n\n> {wanted}"
        for _ in range(3):
            assert shown(session, given).text == wanted
            given, wanted = (json.dumps({"out": each}) for each in (given, wanted))


def test_structure_is_searched_and_the_rest_is_kept_byte_for_byte(redacting):
    session = redacting()
    shape = (
        r'{"content":[], "structuredContent":{"n":1.50e400,"s":"\/\ud800\u00e9 %s","%s":1,"%s":2,"pass\u0077ord":%s}}'
    )
    given = shape % ("\\u0041" + AWS[1:], AWS, GITHUB, "1234")
    wanted = shape % (MASK, "[REDACTED-1]", "[REDACTED-2]", f'"{MASK}"')
    assert wanted.encode() in session.call("reply", member='"result":' + given).raw[-1]

    def data(word, number, line):
        env = [{"name": "DB_PASSWORD", "value": word}, {"name": "HOME", "value": "/root"}]
        return {"env": env, "passwords": [word, number], "secret": {"type": "text"}, "lines": [BEGIN, line, END, "b"]}

    given, wanted = data("a b", 1234, LINE), data(MASK, MASK, MASK)
    assert answered(session, structuredContent=given).result["structuredContent"] == wanted
    assert json.loads(shown(session, json.dumps(given)).text) == wanted
    error = {"code": -32000, "message": f"bad {AWS}", "data": AWS}
    reply = session.call("reply", member='"error":' + json.dumps(error))
    assert reply.error == {"code": -32000, "message": f"bad {MASK}", "data": MASK}


def test_blobs_are_never_altered(redacting):
    session = redacting()
    image = {"type": "image", "mimeType": "image/png", "data": f"iVBORw0/{AWS}/AAA"}
    result = answered(session, content=[image], structuredContent={"data": AWS}).result
    assert (result["content"], result["structuredContent"]) == ([image], {"data": MASK})
    file = {"uri": "file:///.env", "blob": base64.b64encode(f"ID={AWS}\n".encode()).decode()}
    assert "holds sensitive data (token)" in answered(session, content=[{"type": "resource", "resource": file}]).text


def test_personal_data_patterns_and_the_allow_list(redacting):
    kinds = ["email", "phone", "card", "ssn", "iban"]
    session = redacting(personal=kinds, patterns={"badge": r"EMP-\d+"}, allow=[r".*@example\.org", AWS])
    masked = ["a.b+c@example.com", "+44 20 7946 0958", "(202) 555-0143", "4111 1111 1111 1111", "078-05-1120"]
    for text in [*masked, "GB82 WEST 1234 5698 7654 32", "EMP-12", GITHUB]:
        assert shown(session, f"to {text}.").text == f"to {MASK}."
    kept = f"ann@example.org {AWS} 4111111111111112 GB83WEST12345698765432 2026-01-05 serde@1.0.2"
    assert shown(session, kept).text == kept
    assert answered(session, structuredContent={"n": 4111111111111111}).result["structuredContent"] == {"n": MASK}


def test_withholding_and_refusing(redacting, server):
    session = redacting(results="withhold", arguments="deny", personal=["email"])
    refused = session.call("echo", body={"note": f"use {AWS}"})
    assert (refused.outcome, server.calls()) == ("denied", [])
    assert "carries a secret (token)" in refused.text and AWS not in refused.text
    assert session.call("echo", to="ann@example.com").outcome == "ran"
    # Only the repetition makes this a key, so the arguments pass.
    assert "holds sensitive data (token)" in session.call("large", text="sk" + "-q7Zk2", times=9).text


def test_twelve_mebibytes_with_secrets_all_through_pass_the_default_limits(redacting):
    line = "and so on " * 400 + f"{GITHUB}\n"
    times = (12 << 20) // (len(line) + 1)
    is_masked = redacting().call("large", text=line, times=times).text == line.replace(GITHUB, MASK) * times
    assert is_masked


def test_resources_and_prompts(tmp_path):
    def case(shape, **call):
        return call | {"result": shape(AWS), "expect": {"outcome": "allowed", "result": shape(MASK)}}

    cases = [
        case(lambda text: {"contents": [{"uri": "a:b", "text": text}]}, resource="a:b"),
        case(lambda text: {"messages": [{"role": "user", "content": {"type": "text", "text": text}}]}, prompt="p"),
        {"resource": f"https://example.com/?id={AWS}", "expect": {"outcome": "denied", "rule": "token"}},
    ]
    plugins = [{"use": "redact", "name": "redact", "config": {"arguments": "deny"}}]
    (tmp_path / "cases.yaml").write_text(json.dumps({"plugins": plugins, "cases": cases}))
    done = wicket("test", tmp_path / "cases.yaml")
    assert "3 passed, 0 failed" in done.stdout, done


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"personal": ["emial"]}, "did you mean `email`?"),
        ({"patterns": {"a": "b*"}}, "matches empty text"),
        ({"allow": ["a)|(b"]}, "invalid regular expression"),
        ({"secrets": False}, "nothing is left to look for"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(tmp_path, config, message):
    cases = {"plugins": [{"use": "redact", "config": config}], "cases": [{"tool": "a", "expect": "allowed"}]}
    (tmp_path / "cases.yaml").write_text(json.dumps(cases))
    done = wicket("test", tmp_path / "cases.yaml")
    assert done.returncode != 0 and message in done.stderr


def test_an_encrypted_key_given_as_a_list_of_lines_is_masked(redacting):
    lines = [BEGIN, "Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,00", "", LINE, LINE, END]
    assert (
        answered(redacting(), structuredContent={"lines": lines}).result["structuredContent"]["lines"][4:6]
        == [MASK] * 2
    )
