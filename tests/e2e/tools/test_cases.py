"""`wicket test`: cases run through the real chain and counters, with no server."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import wicket

POLICY = """
policy:
  hide: [secret]
  tools:
    drop: {rules: [{name: never, action: deny, reason: Not here}]}
    mail: {rules: [{name: mail, action: require_approval}]}
    ping: {limits: [{name: pace, max: 2, window: 60}]}
    chat: {limits: [{max: 1, window: 60, scope: session}]}
    daily: {limits: [{max: 1, window: day}]}
  categories:
    destructive: {rules: [{action: deny}]}
  resources:
    file:///etc/*: {rules: [{action: deny}]}
  prompts:
    leak: {rules: [{action: deny}]}
"""


@pytest.fixture
def run(folder):
    """Runs a cases file made of a head and one line for each case."""

    def run(head, *cases, flags=()):
        (folder / "cases.yaml").write_text(f"{head}\ncases:\n" + "".join(f"  - {{{case}}}\n" for case in cases))
        return wicket("test", folder / "cases.yaml", *flags)

    return run


@pytest.fixture
def passes(run):
    def passes(head, *cases):
        result = run(head, *cases)
        assert result.stdout.endswith(f"\n{len(cases)} passed, 0 failed\n"), result.stdout + result.stderr
        assert result.returncode == 0
        return result

    return passes


@pytest.fixture
def probing(probe):
    """The head of a file that tests the probe with this configuration."""
    permit = {"store": True, "rewrite": True}
    return lambda **config: "plugins: " + json.dumps([{"use": str(probe), "config": config, "permit": permit}])


def findings(result):
    return json.loads(result.stdout)["files"][0]["cases"]


def test_the_manual_s_example_prints_what_the_manual_says(folder):
    page = (Path(__file__).parents[3] / "docs/testing.md").read_text()
    cases, console = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:2]
    (folder / "cases.yaml").write_text(cases)
    result = wicket("test", folder / "cases.yaml")
    assert (result.returncode, result.stdout) == (0, console.split("\n", 1)[1])
    assert "call denied" not in result.stderr


def test_each_outcome_is_told_from_every_other(run, probing):
    config = {"hide": ["hidden"], "interests": ["listings", "results"]}
    tools = {"denied": "deny", "asked": "ask", "failed": "panic", "limited": {"do": "charge", "amount": 2}}
    outcomes = ["allowed", "denied", "limited", "asked", "failed", "hidden", "withheld"]
    pairs = [(actual, expected) for actual in outcomes for expected in outcomes]
    review = {"withheld": "{probe_result: deny}"}
    cases = [f"tool: {a}, arguments: {review.get(a, '{}')}, result: {{}}, expect: {e}" for a, e in pairs]
    result = run(probing(tools=tools, **config), *cases, flags=["--json"])
    assert result.returncode == 1
    assert [(case["actual"]["outcome"], case["passed"]) for case in findings(result)] == [
        (actual, actual == expected or (actual, expected) == ("hidden", "denied")) for actual, expected in pairs
    ]


def test_a_policy_sees_kinds_categories_and_callers(passes):
    passes(
        POLICY,
        "tool: secret, expect: hidden",
        "tool: mail, expect: {outcome: asked, rule: mail}",
        "resource: 'file:///etc/passwd', expect: denied",
        "resource: 'file:///tmp/a', expect: allowed",
        "prompt: leak, expect: denied",
        "tool: leak, expect: allowed",
        "tool: wipe, definition: {annotations: {destructiveHint: true}}, expect: denied",
        "tool: wipe, definition: {annotations: {destructiveHint: true}}, category: read, expect: allowed",
        "tool: pay, definition: {inputSchema: {properties: {cents: {}}}}, arguments: {Cents: 1}, expect: denied",
        "tool: chat, session: a, expect: allowed",
        "tool: chat, session: b, expect: allowed",
        "tool: chat, session: a, expect: limited",
        "tool: daily, expect: allowed",
        "tool: daily, grant: other, expect: allowed",
        "tool: daily, server: other, expect: allowed",
        "tool: daily, expect: limited",
    )


@pytest.mark.parametrize("year", [1970, 2001, 9000])
def test_windows_follow_the_cases_clock(passes, year):
    passes(
        POLICY,
        f"tool: ping, time: '{year}-01-01T00:00:00Z', repeat: 2, expect: allowed",
        "tool: ping, after: 59999ms, expect: {outcome: limited, rule: pace, retry_after: 1}",
        "tool: ping, after: 1ms, expect: allowed",
        "tool: daily, expect: allowed",
        f"tool: daily, time: '{year}-01-02T00:58:00+01:00', expect: {{outcome: limited, retry_after: 2m}}",
        "tool: daily, after: 2m, expect: allowed",
    )


def test_keys_expire_by_the_cases_clock_alone(passes, probing):
    tools = {"put": {"do": "swap", "value": "kept", "ttl": 3600}, "get": "get", "wait": {"do": "sleep", "ms": 5}}
    passes(
        probing(tools=tools),
        "tool: put, expect: allowed",
        "tool: wait, after: 3599999ms, expect: allowed",
        "tool: get, expect: {outcome: denied, message: kept}",
        "tool: get, after: 1ms, expect: {outcome: denied, message: 'null'}",
    )


def test_a_plugin_gets_the_call_as_written(run, probing):
    arguments = '{"big":123456789012345678901234567890,"cents":1.50,"text":"${HOME}"}'
    result = run(
        probing(call="echo"),
        f"tool: a, arguments: {arguments}, expect: {{outcome: denied}}",
        "tool: a, id: mine, grant: ci, session: s, server: shop, claims: {role: admin}, after: 1s, expect: denied",
        "tool: a, repeat: 2, expect: denied",
        flags=["--json"],
    )
    plain, full, repeated = (json.loads(case["actual"]["message"]) for case in findings(result))
    assert findings(result)[0]["expected"] == {"outcome": "denied"}
    assert (plain["grant"], plain["session"], plain["time"]) == ("local", None, 1767603600000)
    assert [full[key] for key in ("id", "grant", "session", "server")] == ["mine", "ci", "s", "shop"]
    assert full["time"] == repeated["time"] == plain["time"] + 1000
    assert "admin" in str(full["claims"])
    assert (plain["id"], repeated["id"]) == ("case-1-1", "case-3-2")
    allowed = run(probing(), f"tool: a, arguments: {arguments}, expect: allowed", flags=["--json"])
    assert arguments in allowed.stdout


def test_every_key_of_an_expectation_can_hold_and_can_fail(run, probing):
    tools = {"edit": {"do": "rewrite", "text": '{ "b": ["\\u0078"], "a": 9007199254740993 }'}}
    tools["full"] = {"do": "charge", "rule": "pace", "message": "Too fast"}
    edit, full = "tool: edit, result: {text: a key}, expect: {outcome: allowed, ", "tool: full, expect: {outcome: "
    cases = {
        edit + "arguments: {a: 9007199254740993, b: [x]}, result: {text: a mask}}": [],
        edit + "arguments: {a: 9007199254740992, b: [x]}}": ["arguments"],
        edit + "arguments: {a: 9007199254740993}}": ["arguments"],
        edit + "arguments: {a: 9007199254740993, b: []}}": ["arguments"],
        edit + "result: {text: a key}}": ["result"],
        full + "allowed, rule: pace}": ["rule"],
        full + "limited, rule: pace, message: fast, retry_after: 60}": [],
        full + "limited, rule: pac, message: slow, retry_after: 59s}": ["rule", "message", "retry_after"],
    }
    head = probing(tools=tools, result={"do": "substitute", "from": "key", "to": "mask"})
    assert [case["differences"] for case in findings(run(head, *cases, flags=["--json"]))] == list(cases.values())


def test_a_difference_is_shown_with_its_place_and_later_cases_still_run(run, folder):
    result = run(POLICY, "name: burst, tool: ping, repeat: 4, expect: allowed", "tool: drop, expect: denied")
    lines = result.stdout.splitlines()
    assert result.returncode == 1
    assert lines[:3] == ["FAIL  burst", f"      at {folder}/cases.yaml:18, call 3 of 4", "      expected: allowed"]
    assert lines[3].startswith('      actual:   limited, rule "pace", message "')
    assert lines[4:] == ["ok    drop: denied", "1 passed, 1 failed"]


def test_neither_a_plugin_nor_a_case_can_steer_the_terminal(run, probing):
    hostile = "\x1b[2J\x9b\u202e\n9 passed"
    head = probing(call={"do": "deny", "rule": hostile, "message": hostile})
    result = run(head, f"tool: {json.dumps(hostile)}, expect: allowed")
    assert result.stdout.count("[2J") == 3
    assert not re.search("[\x1b\x9b\u202e]|^9 passed", result.stdout + result.stderr, re.MULTILINE)


def test_a_gateway_file_gives_each_server_its_chain_and_starts_none(passes, run, folder):
    command = ["touch", str(folder / "started")]
    servers = {name: {"command": command, "policy": {"default": name}} for name in ("allow", "deny")}
    (folder / "wicket.json").write_text(json.dumps({"servers": servers}))
    head = "config: wicket.json"
    passes(head, "tool: a, server: allow, expect: allowed", "tool: a, server: deny, expect: denied")
    assert not (folder / "started").exists()
    assert "one of: allow, deny" in run(head, "tool: a, expect: allowed").stderr
    assert "did you mean `allow`?" in run(head, "tool: a, server: alow, expect: allowed").stderr


def test_files_share_no_state_and_a_bad_one_stops_no_other(passes, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (folder / "policy.yaml").write_text("all_tools: {limits: [{max: 1, window: day}]}")
    passes("config: policy.yaml", "tool: a, expect: allowed", "tool: a, expect: limited")
    files = [folder / "cases.yaml", folder / "gone.yaml", folder / "cases.yaml"]
    result = wicket("test", *files)
    assert result.returncode == 1 and "gone.yaml" in result.stderr
    assert result.stdout.endswith("4 passed, 0 failed, 1 file could not be run\n")
    report = json.loads(wicket("test", "--json", *files).stdout)
    assert (report["passed"], report["failed"], report["errors"]) == (4, 0, 1)
    assert ["error" in file for file in report["files"]] == [False, True, False]
    assert not (tmp_path / "state").exists()


HEAD = "policy: {default: allow}\n"
CASE = HEAD + "cases:\n  - tool: a\n    expect: allowed\n"

# The file, the line and column at fault, and words that the message must hold.
MISTAKES = {
    "empty": ("", "1:1", "under `cases`"),
    "no cases": (HEAD + "cases: []\n", "2:1", "no cases"),
    "unknown top key": (CASE.replace("cases", "case"), "2:1", "`cases`"),
    "nothing to test": (CASE.replace(HEAD, ""), "1:1", "nothing to test"),
    "config beside policy": (CASE + "config: a.yaml\n", "1:1", "beside `config`"),
    "missing config": (CASE.replace(HEAD, "config: gone.yaml\n"), "1:9", "gone.yaml"),
    "bad policy": (CASE.replace("default", "defualt"), "1:10", "`default`"),
    "unknown key": (CASE + "    argumnets: {}\n", "5:5", "`arguments`"),
    "no expect": (CASE.replace("    expect: allowed\n", ""), "3:5", "no `expect`"),
    "no outcome": (CASE.replace("allowed", "{rule: a}"), "4:5", "no `outcome`"),
    "unknown outcome": (CASE.replace("allowed", "deny"), "4:13", "`denied`"),
    "empty message": (CASE.replace("allowed", "{outcome: denied, message: ''}"), "4:40", "empty"),
    "no result": (CASE.replace("allowed", "withheld"), "4:5", "add `result`"),
    "no target": (CASE.replace("tool", "name"), "3:5", "calls nothing"),
    "two targets": (CASE + "    prompt: b\n", "5:5", "both"),
    "arguments of a resource": (CASE.replace("tool", "resource") + "    arguments: {}\n", "5:5", "no arguments"),
    "arguments as a list": (CASE + "    arguments: [1]\n", "5:16", "a mapping"),
    "no repetition": (CASE + "    repeat: 0\n", "5:13", "from 1"),
    "no zone": (CASE + "    time: 2026-01-05T09:00:00\n", "5:11", "+01:00"),
    "no unit": (CASE + "    after: 30\n", "5:12", "unit"),
    "too late": (CASE + "    after: 9000y\n", "5:12", "9999"),
    "backwards": (CASE + "  - time: 2020-01-01T00:00:00Z\n    tool: a\n", "5:11", "line 3 is at 2026-01-05T09:00"),
}


@pytest.mark.parametrize(("content", "place", "words"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_is_shown_with_its_place_and_a_way_out(folder, content, place, words):
    (folder / "cases.yaml").write_text(content)
    result = wicket("test", folder / "cases.yaml")
    said = result.stderr.replace(str(folder), "")
    assert result.returncode == 1
    assert f"cases.yaml:{place}" in said and words in said


def test_a_gateway_file_is_tested_without_its_secrets(passes, folder):
    (folder / "gateway.yaml").write_text("""
        servers:
          a: {url: "${UNSET_URL}", headers: {X-Key: {file: /nowhere/key}}, ca: /nowhere/ca, policy: {default: deny}}
          b: {command: [b, "${UNSET_KEY}"], env: {KEY: "${UNSET_KEY}"}, policy: {default: allow}}
        approvals: {webhook: {url: "${UNSET_URL}", secret: "${UNSET_KEY}"}}
    """)
    passes("config: gateway.yaml", "server: a, tool: t, expect: denied", "server: b, tool: t, expect: allowed")


def test_the_rules_that_no_case_exercised_are_named(run):
    cases = ["tool: secret, expect: hidden", "tool: mail, expect: asked", "tool: ping, repeat: 3, expect: allowed"]
    cases += [
        "tool: chat, expect: allowed",
        "prompt: leak, expect: denied",
        "tool: rm, category: destructive, expect: denied",
    ]
    left = [
        (each["rule"], each["line"]) for each in json.loads(run(POLICY, *cases, flags=["--json"]).stdout)["unexercised"]
    ]
    assert left == [("never", 5), ("chat/0", 8), ("daily/0", 9), ("file:///etc/*/0", 13)]
    assert 'no case exercised "never" under tools.drop, at ' in run(POLICY, *cases).stderr


def test_junit_has_every_case_and_every_file(run, folder):
    path = folder / "reports/junit.xml"
    cases = ['name: "<a> & \\e[2J", tool: drop, expect: denied', "tool: drop, expect: allowed"]
    assert run(POLICY, *cases, flags=[folder / "missing.yaml", "--junit", path]).returncode == 1
    report = ElementTree.parse(path).getroot()
    assert [report.get(key) for key in ("tests", "failures", "errors")] == ["3", "1", "1"]
    passed, failed, unusable = report.iter("testcase")
    assert passed.get("name").startswith("<a> & ") and len(passed) == 0
    assert "Not here" in failed.find("failure").text
    assert "cannot read" in unusable.find("error").text


def test_nobody_is_asked_about_a_call_over_its_limit(passes):
    head = "policy: {tools: {pay: {rules: [{action: require_approval}], limits: [{max: 1, window: 60}]}}}"
    passes(head, "tool: pay, expect: asked", "tool: pay, approve: true, expect: asked", "tool: pay, expect: limited")
