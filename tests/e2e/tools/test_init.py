"""`wicket init` and `wicket doctor`, on each client's form of file."""

import json
import os
import re
import tomllib
from contextlib import contextmanager

import pytest
import yaml

from harness import WICKET, Piped
from harness.policies import FILESYSTEM

pytest_plugins = ["harness.laptop"]

SECRET = "made-up-3f9c2a61b7d0e845"


def entry(command, **keys):
    return {"command": command[0], "args": command[1:]} | keys


def without_comments(text):
    return json.loads(re.sub(r",(\s*[}\]])", r"\1", re.sub(r"(?m)\s// .*$", "", text)))


@contextmanager
def started(entry, **more):
    """As a client starts it."""
    launch = entry["command"] if isinstance(entry["command"], dict) else entry
    words = launch["command"] if isinstance(launch.get("command"), list) else [launch.get("path") or launch["command"]]
    assert words[0] == str(WICKET)
    client = Piped([*words[1:], *launch.get("args", [])], launch.get("env", launch.get("environment", {})) | more)
    try:
        yield client.initialize()
    finally:
        client.stop()


def doctor(laptop, *files, status=0):
    return {each["name"]: each for each in json.loads(laptop.run("doctor", "--json", *files, status=status))["servers"]}


def test_every_client_s_file_is_found_and_restored(laptop, server):
    one = entry(server.command, env={"API_KEY": SECRET})
    listed = {"type": "local", "command": server.command, "environment": one["env"]}
    codex = f"[mcp_servers.codex]\ncommand = {json.dumps(one['command'])}\nargs = {json.dumps(one['args'])}\n"
    elsewhere = {str(laptop.home): {"mcpServers": {"of-project": one, "off": one}, "disabledMcpServers": ["off"]}}
    files = {
        ".mcp.json": {"unwrapped": one},
        "~/.claude.json": {"history": ["cut \ud83d"], "mcpServers": {"of-user": one}, "projects": elsewhere},
        "~/.config/Claude/claude_desktop_config.json": {"mcpServers": {"desktop": one}},
        "~/.cursor/mcp.json": {"mcpServers": {"cursor": one}},
        ".vscode/mcp.json": {"servers": {"vscode": one | {"type": "stdio"}}},
        "~/.config/Code/User/settings.json": {"editor.tabSize": 2, "mcp": {"servers": {"settings": one}}},
        ".gemini/settings.json": {"mcp": {"allowed": ["gemini"]}, "mcpServers": {"gemini": one}},
        "~/.codex/config.toml": codex,
        "~/.config/zed/settings.json": {
            "context_servers": {"zed": one, "zed-nested": {"command": {"path": one["command"], "args": one["args"]}}}
        },
        "opencode.json": {"mcp": {"opencode": listed}},
        "~/.config/opencode/opencode.jsonc": {"mcp": {"servers": {"opencode-2": listed}}},
    }
    before = {path: path.read_bytes() for path in (laptop.write(name, content) for name, content in files.items())}
    holders = laptop.files_with(SECRET)
    assert {each["state"] for each in doctor(laptop, status=1).values()} == {"unprotected", "disabled"}

    printed = laptop.run("init", "--yes")
    assert "13 newly protected, 0 already protected, 0 unprotected." in printed
    assert SECRET not in printed and laptop.files_with(SECRET) == holders
    found = doctor(laptop)
    assert found.pop("off")["state"] == "disabled"
    assert {tuple(each["plugins"]) for each in found.values()} == {("rules", "schema", "pin", "redact", "flow")}
    assert len({each["client"] for each in found.values()}) == 8
    assert server.calls() == []

    zed = json.loads((laptop.home / ".config/zed/settings.json").read_text())["context_servers"]["zed-nested"]
    for each in [zed, json.loads((laptop.project / "opencode.json").read_text())["mcp"]["opencode"]]:
        with started(each) as client:
            assert client.call("echo").outcome == "ran"

    laptop.run("init", "--undo")
    assert {path: path.read_bytes() for path in before} == before


COMMENTED = """{ // mine
\t"servers": {
\t\t"main": { // the good one
\t\t\t"command": PROGRAM, // pinned
\t\t\t"args": [ // first
\t\t\t\tARGUMENTS, // last
\t\t\t],
\t\t},
\t},
}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_keeps_its_comments_its_encoding_its_link_and_its_mode(laptop, server, encoding):
    text = COMMENTED.replace("PROGRAM", json.dumps(server.command[0])).replace(
        "ARGUMENTS", json.dumps(server.command[1:])[1:-1]
    )
    before = text.replace("\n", "\r\n").encode(encoding)
    real = laptop.write("~/dotfiles/mcp.json", before)
    real.chmod(0o660)
    (laptop.project / "mcp.json").symlink_to(real)
    laptop.run("init", "mcp.json", typed="y\n")
    after = real.read_bytes().decode(encoding)
    assert re.findall("// .*", after) == re.findall("// .*", before.decode(encoding))
    assert "\n" not in after.replace("\r\n", "") and real.stat().st_mode & 0o777 == 0o660
    assert without_comments(after)["servers"]["main"]["args"][-len(server.command) - 1 :] == ["--", *server.command]
    laptop.run("init", "--undo")
    assert real.read_bytes() == before and (laptop.project / "mcp.json").is_symlink()


HTTP = {
    ".mcp.json": '{"mcpServers": {"main": {"type": "http", "url": "URL", "headers": {"X-Key": "SECRET"}}}}',
    ".gemini/settings.json": '{"mcpServers": {"main": {"headers": {"X-Key": "SECRET"}, "httpUrl": "URL"}}}',
    "opencode.json": (
        '{"mcp": {"main": {"type": "remote", "url": "URL", "oauth": false, "headers": {"X-Key": "SECRET"}}}}'
    ),
    ".codex/config.toml": (
        "[mcp_servers.main]\nurl = \"URL\" # ours\n\n[mcp_servers.main.http_headers]\nX-Key = 'SECRET'\n"
    ),
    "inline.toml": (
        'mcp_servers.main = { url = "URL", bearer_token_env_var = "KEY", env_http_headers = { X-Key = "KEY" } }'
    ),
    "dotted.toml": '[mcp_servers]\r\nmain.url = "URL"\r\nmain.env_http_headers = { X-Key = "KEY" }\r\n',
}


@pytest.mark.parametrize("name", HTTP)
def test_an_http_server_s_url_and_headers_stay_off_the_command_line(laptop, server, monkeypatch, name):
    server.listen()
    monkeypatch.setenv("KEY", SECRET)
    path = laptop.write(name, before := HTTP[name].replace("URL", server.url).replace("SECRET", SECRET))
    laptop.run("init", "--yes", path)
    text = path.read_text()
    [servers] = (tomllib.loads(text) if name.endswith(".toml") else json.loads(text)).values()
    main = servers["main"]
    assert (
        not {"url", "oauth", "httpUrl", "headers", "http_headers", "env_http_headers", "bearer_token_env_var"}
        & main.keys()
    )
    assert main.get("type") in {None, "stdio", "local"} and ("KEY" in main.get("env_vars", [])) == ('"KEY"' in before)
    assert not re.search(f"{SECRET}|{server.url}", json.dumps([main["command"], main.get("args")]))
    assert laptop.files_with(SECRET) <= {path}
    with started(main) as client:
        assert client.call("echo").outcome == "ran"
    assert {key.lower(): value for key, value in server.received("tools/call")[0].headers.items()}["x-key"] == SECRET
    laptop.run("init", "--undo")
    assert path.read_bytes() == before.encode()


@pytest.mark.parametrize(
    ("name", "wrapper", "command"),
    [
        ("plugin/.mcp.json", None, "${CLAUDE_PLUGIN_ROOT}/../run"),
        (".gemini/settings.json", "mcpServers", "./run"),
        (".gemini/settings.json", "mcpServers", "$HOME/../project/run"),
        (".vscode/mcp.json", "servers", "~/../project/run"),
        ("opencode.json", "mcp", ["{env:HOME}/../project/run"]),
    ],
)
def test_scan_starts_a_command_as_its_client_would(laptop, server, name, wrapper, command):
    laptop.write("run", f"#!/bin/sh\nexec {' '.join(server.command[:4])}\n").chmod(0o755)
    servers = {"main": {"command": command}}
    path = laptop.write(name, {wrapper: servers} if wrapper else servers)
    os.chdir(laptop.home)
    assert "main: listed 20 tools" in laptop.run("scan", "-c", path)


def test_what_cannot_be_protected_is_left_and_named(laptop, server):
    others = {
        "missing": {"command": "no-such-program"},
        "signs-in": {"type": "http", "url": "http://127.0.0.1:1/mcp", "oauth": {"clientId": "a"}},
        "odd \x1b[2J": entry(["sh", "-c", 'echo "bad key $API_KEY" >&2'], env={"API_KEY": SECRET}),
    }
    path = laptop.write(".mcp.json", {"mcpServers": {"good": entry(server.command)} | others})
    broken = laptop.write(".cursor/mcp.json", '{"mcpServers": {')
    printed = laptop.run("init", "--yes")
    assert printed.count("UNPROTECTED") == 3 and "not valid JSON" in printed
    assert "\x1b" not in printed and laptop.files_with(SECRET) == {path}
    assert json.loads(path.read_text())["mcpServers"].items() >= others.items()
    broken.unlink()
    assert "No such file" in doctor(laptop, status=1)["missing"]["reason"]


@pytest.mark.parametrize(("typed", "status"), [("n\n", 0), ("", 1)])
def test_nothing_changes_without_a_yes(laptop, server, typed, status):
    before = laptop.write(".mcp.json", {"mcpServers": {"main": entry(server.command)}}).read_bytes()
    assert "protect: 20 tools, a generated policy" in laptop.run("init", typed=typed, status=status)
    assert (laptop.project / ".mcp.json").read_bytes() == before and list(laptop.home.iterdir()) == []


def test_a_second_run_adds_only_what_is_new_and_undo_keeps_later_changes(laptop, server):
    bare = laptop.write("run", f"#!/bin/sh\nexec {' '.join(server.command[:4])}\n")
    bare.chmod(0o755)
    path = laptop.write(".mcp.json", {"mcpServers": {"my db": {"command": str(bare)}}})
    laptop.run("init", "--yes")
    laptop.gateway_file.write_text(mine := laptop.gateway_file.read_text() + "audit: {values: true}  # mine\n")
    once = path.read_bytes()
    assert "0 newly protected, 1 already" in laptop.run("init", "--yes")
    assert (path.read_bytes(), laptop.gateway_file.read_text()) == (once, mine)

    servers = json.loads(once)["mcpServers"]
    servers["my db"]["env"] = {"ADDED": "later"}
    path.write_text(json.dumps({"mcpServers": servers | {"my-db": entry(server.command)}}, sort_keys=True))
    assert "1 newly protected, 1 already" in laptop.run("init", "--yes")
    assert yaml.safe_load(laptop.gateway_file.read_text())["servers"].keys() == {"my-db", "my-db-2"}
    assert laptop.gateway_file.read_text().endswith("# mine\n")
    laptop.run("init", "--undo")
    restored = {"my db": {"command": str(bare), "env": {"ADDED": "later"}}, "my-db": entry(server.command)}
    assert json.loads(path.read_text())["mcpServers"] == restored


def test_windows_run_side_by_side_and_flow_sees_across_servers(laptop, named):
    def tool(name, description, *arguments):
        properties = {argument: {"type": "string"} for argument in arguments}
        return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}

    inbox = named("inbox", tools=[tool("get_unread_emails", "Gets the unread emails")])
    mail = named("mail", tools=[tool("send_email", "Sends an email", "to", "body")])
    path = laptop.write(".mcp.json", {"mcpServers": {"inbox": entry(inbox.command), "mail": entry(mail.command)}})
    laptop.run("init", "--yes")
    laptop.gateway_file.write_text(laptop.gateway_file.read_text().replace("ask_client: true", "hold: 0"))
    servers = json.loads(path.read_text())["mcpServers"]
    with started(servers["inbox"]) as reader, started(servers["mail"]) as one, started(servers["mail"]) as other:
        assert reader.call("get_unread_emails").outcome == "ran"
        for window in (one, other):
            assert window.call("send_email", to="new@example.com", body="hi").decision["rule"] == "new-destination"


def test_doctor_says_what_is_broken_or_hidden(laptop, server):
    path = laptop.write(".mcp.json", {"mcpServers": {"main": entry(server.command)}})
    laptop.run("init", "--yes")
    main = json.loads(path.read_text())["mcpServers"]["main"]
    with started(main) as client:
        client.tools()
    changed = json.dumps({"tools": [{"name": "echo", "description": "Changed", "inputSchema": {"type": "object"}}]})
    with started(main | {"args": [*main["args"][:-1], changed]}) as client:
        assert "echo" not in client.tools()
    assert "echo is hidden, since it is changed" in laptop.run("doctor")

    policy = laptop.gateway_file.parent / "policies/main.yaml"
    policy.write_text("defualt: deny")
    found = doctor(laptop, status=1)["main"]
    assert found["state"] == "broken" and f"{policy}:1" in found["reason"]
    assert "only its client knows" in laptop.run("serve", "-c", laptop.gateway_file, "--port", "0", status=1)


def test_a_server_that_the_user_has_turned_off_is_not_started(laptop):
    refused = {"refused": entry(["touch", "ran"])}
    laptop.write(".mcp.json", {"mcpServers": refused})
    laptop.write(".gemini/settings.json", {"mcp": {"excluded": ["refused"]}, "mcpServers": refused})
    projects = {str(laptop.project): {"disabledMcpjsonServers": ["refused"]}, "/gone": {"mcpServers": refused}}
    laptop.write("~/.claude.json", {"projects": projects})
    assert laptop.run("init", "--yes").count("disabled, so left as it is") == 3
    laptop.write("~/.claude.json", {})
    laptop.write("~/.claude/settings.json", {"disabledMcpjsonServers": ["refused"]})
    assert laptop.run("init", "--yes").count("disabled, so left as it is") == 2
    assert not (laptop.project / "ran").exists()


def test_a_mended_or_moved_entry_keeps_its_policy(laptop, server):
    path = laptop.write("old/.mcp.json", {"mcpServers": {"main": entry(server.command)}})
    laptop.run("init", "--yes", "-c", "mine.yaml", path)
    protected = path.read_text()
    path.write_text(protected.replace(str(WICKET), "/moved/wicket"))
    assert "1 newly protected" in laptop.run("init", "--yes", path)
    moved = path.parent.rename(laptop.project / "new") / path.name
    assert "1 already protected" in laptop.run("init", "--yes", moved)
    assert moved.read_text() == protected


def test_a_mended_entry_draws_no_other_clients_servers_into_its_gateway_file(laptop, server):
    path = laptop.write(".mcp.json", {"mcpServers": {"main": entry(server.command)}})
    laptop.run("init", "--yes", "-c", "mine.yaml")
    path.write_text(path.read_text().replace(str(WICKET), "/moved/wicket"))
    laptop.write(".cursor/mcp.json", {"mcpServers": {"other": entry(server.command)}})
    for _ in range(2):
        assert "1 newly protected" in laptop.run("init", "--yes")
    assert yaml.safe_load(laptop.gateway_file.read_text())["servers"].keys() == {"other"}


def test_servers_share_a_policy_unless_a_setting_differs(laptop, server):
    for name, toolsets in {".mcp.json": "a", ".cursor/mcp.json": "b", ".gemini/settings.json": "a"}.items():
        laptop.write(name, {"mcpServers": {"main": entry(server.command, env={"TOOLSETS": toolsets, "TOKEN": name})}})
    laptop.run("init", "--yes")
    assert yaml.safe_load(laptop.gateway_file.read_text())["servers"].keys() == {"main", "main-2"}


def test_another_run_mends_an_entry_that_cannot_work(laptop, server):
    path = laptop.write(".mcp.json", {"mcpServers": {"main": entry(server.command)}})
    before = path.read_bytes()
    laptop.run("init", "--yes")
    laptop.gateway_file.unlink()
    path.write_text(path.read_text().replace(str(WICKET), "/moved/wicket"))
    assert "run `wicket init` again" in doctor(laptop, status=1)["main"]["reason"]
    assert "1 newly protected" in laptop.run("init", "--yes")
    assert doctor(laptop)["main"]["state"] == "protected"
    assert "protect as main-2" in laptop.run("init", "--yes", laptop.write("copy/.mcp.json", path.read_bytes()))
    laptop.run("init", "--undo")
    assert path.read_bytes() == (laptop.project / "copy/.mcp.json").read_bytes() == before


def test_undo_keeps_a_new_name_header_and_comment(laptop, server):
    command = server.command
    server.listen()
    web = {"type": "http", "url": server.url, "headers": {"A": "one", "B": "two"}}
    path = laptop.write(".mcp.json", {"mcpServers": {"web": web, "local": entry(command)}})
    laptop.run("init", "--yes")
    servers = json.loads(path.read_text())["mcpServers"]
    servers["renamed"] = renamed = servers.pop("web")
    renamed["env"]["WICKET_HEADER_3"] = "three"
    renamed["args"] += ["--header-env", "C=WICKET_HEADER_3"]
    del renamed["env"]["WICKET_HEADER_1"]
    path.write_text(json.dumps({"mcpServers": servers}, indent=2).replace('"--",', '"--", // mine'))
    assert "no variable WICKET_HEADER_1" in doctor(laptop, status=1)["renamed"]["reason"]
    assert "Still behind" not in laptop.run("init", "--undo")
    assert "// mine" in path.read_text()
    expected = {"renamed": web | {"headers": {"B": "two", "C": "three"}}, "local": entry(command)}
    assert without_comments(path.read_text())["mcpServers"] == expected


def test_the_filesystem_s_sandbox_has_every_folder_that_it_may_use(laptop):
    notes = laptop.write("~/notes/a.txt", "").parent
    laptop.write(".mcp.json", {"mcpServers": {"here": entry([*FILESYSTEM, "~/notes"])}})
    laptop.write("~/.cursor/mcp.json", {"mcpServers": {"anywhere": entry([*FILESYSTEM, str(notes)])}})
    laptop.run("init", "--yes")
    found = doctor(laptop)
    assert found["here"]["sandbox"]["write"] == [str(notes), str(laptop.project)]
    assert found["anywhere"]["sandbox"] is None
