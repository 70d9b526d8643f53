"""Each policy of docs/policy-examples.md does what the page says."""

import json
import re

import pytest

from harness import ROOT, wicket

PAGE = (ROOT / "docs/policy-examples.md").read_text()
EXAMPLES = dict(re.findall(r"^## (.*?)\n.*?```yaml\n(.*?)```", PAGE, re.MULTILINE | re.DOTALL))


def case(tool, expect, groups=None, **keys):
    claims = {} if groups is None else {"groups": groups}
    return {"tool": tool, "expect": expect, "claims": claims} | keys


def call(tool, expect, **arguments):
    return case(tool, expect, arguments=arguments)


CASES = {
    "One of two groups": [
        case("restart_service", "allowed", ["dev", "sre"]),
        case("restart_service", "allowed", "oncall"),
        case("restart_service", "denied", ["sre-interns"]),
        case("restart_service", "denied"),
    ],
    "Ask unless the command is harmless": [
        call("run_command", "allowed", command="pytest -x"),
        call("run_command", "allowed", command="git status"),
        call("run_command", "asked", command="pytest; rm -rf ~"),
        call("run_command", "asked", command="pytest $(id)"),
        call("run_command", "asked"),
    ],
    "A quota for interns only": [
        case("search", "allowed", ["staff"], repeat=30),
        case("delete_repo", "allowed", ["staff"]),
        case("delete_repo", "hidden", ["interns"]),
        case("search", "allowed", ["interns"], repeat=20),
        case("search", "limited", ["interns"]),
        case("search", "limited"),
        case("search", "allowed", ["interns"], grant="another"),
    ],
    "Office hours": [
        case("deploy", "denied", time="2027-03-26T07:59:59Z"),
        case("deploy", "allowed", time="2027-03-26T15:59:59Z"),
        case("deploy", "denied", time="2027-03-27T12:00:00Z"),
        case("deploy", "allowed", time="2027-03-29T07:00:00Z"),
        case("deploy", "denied", time="2027-03-29T15:00:00Z"),
    ],
    "A refund of at most the order's total": [
        call("issue_refund", "allowed", cents=500, order={"total": 500}),
        call("issue_refund", "denied", cents=501, order={"total": 500}),
        call("issue_refund", "denied", cents=1),
    ],
    "Three customers at most": [
        *[call("get_customer", "allowed", customer_id=name) for name in "abcabc"],
        call("get_customer", "limited", customer_id="d"),
        call("get_customer", "allowed", customer_id="a"),
        call("get_customer", "allowed", customer_id="d") | {"after": "1d"},
    ],
    "A counter for each repository": [
        call("create_issue", "allowed", repo="app") | {"repeat": 5},
        call("create_issue", "limited", repo="App") | {"grant": "another"},
        call("create_issue", "allowed", repo="api"),
    ],
    "Change one rule of a ready policy": [
        call("move_file", "allowed", source="/app/a.txt", destination="/app/b.txt"),
        call("read_text_file", "denied", path="/app/.env"),
    ],
}


@pytest.mark.parametrize("title", EXAMPLES | CASES)
def test_an_example(folder, title):
    (folder / "policy.yaml").write_text(EXAMPLES[title])
    (folder / "cases.json").write_text(json.dumps({"policy": "policy.yaml", "cases": CASES[title]}))
    done = wicket("test", folder / "cases.json")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
