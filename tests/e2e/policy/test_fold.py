"""One case fold: the gateway, its plugins and every SDK, against one file of vectors."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import ROOT, wicket
from harness.scan import tool

TEMPLATES = ROOT / "plugins/templates"
GROUPS = json.loads((ROOT / "plugins/sdk/tests/fold.json").read_text())["groups"]
SPELLINGS = [spelling for group in GROUPS for spelling in group]
OTHERS = [(group[0], other) for group in GROUPS for other in group[1:]]


def test_the_gateway_refuses_every_other_spelling_of_a_parameter(serve, server):
    schema = {"type": "object", "properties": {group[0]: {} for group in GROUPS}}
    server.configure(tools=[tool("echo") | {"inputSchema": schema}])
    client = serve().session()
    for name, other in OTHERS:
        assert b"only by letter case" in b"".join(client.call("echo", **{other: 1}).raw), (name, other)
    assert server.calls() == []
    assert client.call("echo", **{group[0]: 1 for group in GROUPS}).outcome == "ran"


def test_the_gateway_gives_every_spelling_of_a_tool_its_category(serve, server):
    server.configure(tools=[tool(group[0]) | {"annotations": {"destructiveHint": True}} for group in GROUPS])
    client = serve("categories: {destructive: {rules: [{action: deny}]}}").session()
    assert [other for _, other in OTHERS if client.call(other).outcome != "denied"] == []


@pytest.mark.parametrize("plugin", ["rules", "schema", "flow"])
def test_a_built_in_plugin_knows_every_spelling_of_a_name(plugin, folder):
    named = GROUPS[::2]
    names = [group[-1] for group in named]
    config = {
        "rules": {"tools": {name: {"rules": [{"action": "deny"}]} for name in names}},
        "schema": {"tools": {name: {"required": ["absent"]} for name in names}, "unlisted": "allow"},
        "flow": {"private": ["read"], "outbound": names, "action": "deny"},
    }[plugin]
    file = {"servers": {"main": {"command": ["cat"]}}, "plugins": [{"use": plugin, "config": config}]}
    cases = [{"tool": "read", "expect": "allowed"}]
    cases += [{"tool": it, "expect": "denied" if group in named else "allowed"} for group in GROUPS for it in group]
    (folder / "gateway.json").write_text(json.dumps(file))
    (folder / "cases.json").write_text(json.dumps({"config": "gateway.json", "cases": cases}))
    done = wicket("test", folder / "cases.json")
    assert f"{len(cases)} passed, 0 failed" in done.stdout, done


# Each program looks up every spelling in an object that has one key, for each spelling as that key.
# It prints 1 where the SDK finds or refuses the key, and 0 where it sees none.
PYTHON = """
import sys
from unittest.mock import MagicMock

for name in ("componentize_py_types", "wit_world", "wit_world.imports"):
    sys.modules[name] = MagicMock()
import wicket

for key in sys.argv[1:]:
    call = wicket.Call()
    call.arguments = {key: 1}
    for name in sys.argv[1:]:
        try:
            print(call.argument(name, 0), end="")
        except wicket.Unreadable:
            print(1, end="")
"""
JS = """
const spellings = process.argv.slice(2);
let host;
for (const key of spellings) {
  host = { arguments: () => JSON.stringify({ [key]: 1 }) };
  for (const name of spellings) {
    try {
      process.stdout.write(String(new Call().argument(name) ?? 0));
    } catch (error) {
      process.stdout.write(error instanceof Unreadable ? "1" : String(error));
    }
  }
}
"""
C = r"""
#include <stdio.h>
#include "json.h"

int main(int count, char **spellings) {
    for (int key = 1; key < count; key++) {
        char text[256];
        json object;
        if (!json_parse(text, snprintf(text, sizeof text, "{\"%s\": 1}", spellings[key]), &object)) return 1;
        for (int name = 1; name < count; name++) printf("%d", json_member(object, spellings[name]).type != JSON_ABSENT);
    }
}
"""
GO = """
package main

import (
	"fmt"
	"os"

	"policy/wicket"
)

func main() {
	for _, key := range os.Args[1:] {
		for _, name := range os.Args[1:] {
			found, err := wicket.Get[int](wicket.Object{key: 1}, name)
			if err != nil {
				found = 1
			}
			fmt.Print(found)
		}
	}
}
"""


def in_python(folder):
    shutil.copy(TEMPLATES / "python/wicket.py", folder)
    return [sys.executable, "-c", PYTHON]


def in_js(folder):
    lines = (TEMPLATES / "js/wicket.js").read_text().splitlines(keepends=True)
    (folder / "main.mjs").write_text("".join(line for line in lines if not line.startswith("import ")) + JS)
    return ["node", "main.mjs"]


def in_c(folder):
    (folder / "main.c").write_text(C)
    support = TEMPLATES / "c/support"
    flags = ["-std=gnu11", "-Wall", "-Wextra", "-Werror", "-I", support]
    subprocess.run(["cc", *flags, "main.c", support / "json.c", "-o", "main"], cwd=folder, check=True)
    return [folder / "main"]


def in_go(folder):
    (folder / "wicket").mkdir()
    for name in ("json.go", "fold_tables.go"):
        shutil.copy(TEMPLATES / "go/wicket" / name, folder / "wicket")
    (folder / "go.mod").write_text("module policy\n\ngo 1.25\n")
    (folder / "main.go").write_text(GO)
    return ["go", "run", "."]


@pytest.mark.parametrize("program", [in_python, in_js, in_c, pytest.param(in_go, marks=pytest.mark.more_languages)])
def test_an_sdk_joins_the_spellings_of_a_key_and_no_others(program, folder):
    printed = subprocess.check_output([*program(folder), *SPELLINGS], cwd=folder, text=True)
    pairs = [(key, name) for key in SPELLINGS for name in SPELLINGS]
    joined = {pair for pair, answer in zip(pairs, printed, strict=True) if answer == "1"}
    assert joined == {(key, name) for group in GROUPS for key in group for name in group}
