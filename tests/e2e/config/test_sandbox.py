"""A server with a `sandbox` reaches only what is listed, and what it needs to run."""

import io
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tarfile
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness import ROOT, WICKET, Process, Session, wicket
from harness.audit import output, status
from harness.policies import FILESYSTEM, GIT, MEMORY, TIME

SCRIPT = ROOT / "tests/e2e/harness/workbench.py"
WORKBENCH = [sys.executable, "-I", "-S", str(SCRIPT)]
NO_NAMESPACES = 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"'
STARTS = {
    "confined": ([], []),
    "unconfined": ([], ["--unconfined"]),
    "as a user": (["unshare", "--map-user=1000", "--map-group=1000"], []),
    "without namespaces": (["unshare", "--map-root-user", "sh", "-c", NO_NAMESPACES, "-"], []),
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    path = tmp_path / "home"
    path.mkdir()
    (path / "secret").write_text("hush")
    monkeypatch.setenv("HOME", str(path))
    for name in list(os.environ):
        if name.lower().startswith(("npm_config_", "git_", "xdg_config_")):
            monkeypatch.delenv(name)
    return path


@pytest.fixture
def project(home):
    path = home / "project"
    path.mkdir()
    return path


@pytest.fixture
def sandboxed(gateway_file, piped, project):
    """Gives a client of one server, which works in the project."""

    def sandboxed(command, env=None, **sandbox):
        entry = {"command": [*map(str, command)], "cwd": str(project), "env": env or {}}
        paths = json.loads(json.dumps(sandbox, default=str))
        return piped("-c", gateway_file(main=entry | {"sandbox": paths})).initialize()

    return sandboxed


def text(reply):
    return reply.result["content"][0]["text"]


def bench(client):
    """Has the workbench evaluate Python. Gives the value, or the name of the system's error."""
    return lambda code: text(client.call("attempt", hex=code.encode().hex()))


def read(path):
    return f"Path({str(path)!r}).read_text()"


def script(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("how", STARTS)
def test_only_the_listed_files_are_reached(how, gateway_file, home, project, tmp_path):
    docs = home / "docs"
    docs.mkdir()
    (docs / "page").write_text("page")
    (project / "out").symlink_to(home)
    (tmp_path / "other").write_text("hush")
    sandbox = {"read": [str(docs)], "write": ["~/project"]}
    config = gateway_file(main={"command": WORKBENCH, "cwd": str(project), "sandbox": sandbox})
    before, flags = STARTS[how]
    state = tmp_path / "state"
    gateway = Process([*before, WICKET, "serve", "-c", config, "--port", "0", "--state-dir", state, *flags])
    try:
        url = next(it for it in gateway.wait_for("listening on").split() if it.startswith("http"))
        attempt = bench(Session(url))
        assert attempt(read(docs / "page")) == "page"
        work = "os.mkdir('d'), Path('a').write_text('a'), os.rename('a', 'd/a'), os.link('d/a', 'b'), os.unlink('b')"
        assert attempt(work) == "(None, 1, None, None, None)"
        for path in [home / "secret", "out/secret", tmp_path / "other", config, f"/proc/{gateway.popen.pid}/environ"]:
            assert attempt(read(path)) == "EACCES", path
        for code in [
            "os.listdir('..')",
            "Path('out/new').touch()",
            "Path('../docs/page').write_text('')",
            "os.truncate('../docs/page', 0)",
            "os.unlink('../docs/page')",
            "os.mkdir('../docs/new')",
            "os.rename('../docs/page', 'mine')",
            "os.rename('d/a', '../docs/a')",
            "os.link('../docs/page', 'mine')",
            "os.link('../secret', 'mine')",
        ]:
            assert attempt(code) in ["EACCES", "EXDEV"], code
        assert attempt("subprocess.run(['cat', '../secret']).returncode") == "1"
        assert (docs / "page").read_text() == "page"

        reason = status(state)["instances"][0]["protection"][0]["reason"]
        assert reason.startswith("sandboxed, with no network")
        assert reason in output(state, "status")
        # Older kernels cannot keep signals in, and the status says so.
        assert attempt(f"os.kill({gateway.popen.pid}, 0)") == ("None" if "able to signal" in reason else "EPERM")

        temporary = Path(attempt("os.environ['TMPDIR']"))
        assert attempt(f"os.listdir({str(temporary)!r})") == "[]"
        assert attempt(f"os.makedirs('{temporary}/closed/inner'), os.chmod('{temporary}/closed', 0)") == "(None, None)"
    finally:
        gateway.stop()
        print(gateway.log)
    assert not temporary.parent.exists()


@pytest.mark.parametrize("network", [False, True])
def test_sockets(sandboxed, network):
    attempt = bench(sandboxed(WORKBENCH, network=network))
    attempt("globals().update(socket=__import__('socket'), ctypes=__import__('ctypes'))")
    abstract = f"\0wicket-{uuid.uuid4()}"
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(abstract)
        unix.listen()
        address = tcp.getsockname()
        assert attempt(f"socket.socket().connect({address})") == ("None" if network else "EPERM")
        datagram = f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {address})"
        assert attempt(datagram) == ("1" if network else "EPERM")
        assert attempt(f"socket.socket(socket.AF_UNIX).connect({abstract!r})") == "EPERM"
    for code in [
        "socket.socket(socket.AF_UNIX)",
        "socket.socket(type=socket.SOCK_RAW, proto=1)",
        "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)",
        "socket.socketpair(type=socket.SOCK_DGRAM)",
        "socket.socketpair(type=socket.SOCK_RAW)",
    ]:
        assert attempt(code) == "EPERM", code
    io_uring_setup = "ctypes.CDLL(None, use_errno=True).syscall(425, 1, ctypes.create_string_buffer(120))"
    assert attempt(f"{io_uring_setup}, ctypes.get_errno()") == "(-1, 1)"
    assert attempt("[(a.send(b'x'), b.recv(1)) for a, b in [socket.socketpair()]]") == "[(1, b'x')]"
    assert attempt("subprocess.check_output('echo a | cat 2>/dev/null', shell=True)") == r"b'a\n'"
    assert attempt("socket.gethostbyname('localhost')") == "127.0.0.1"


@pytest.mark.parametrize("command", [["scan", "--config"], ["validate", "--live", "-c"]], ids=["scan", "validate"])
def test_other_commands_start_it_sandboxed(command, gateway_file, home, project):
    shell = ["sh", "-c", 'cat ../secret > seen; exec "$@"', "-", *WORKBENCH]
    config = gateway_file(main={"command": shell, "cwd": str(project), "sandbox": {"write": [str(project)]}})
    done = wicket(*command, config)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (project / "seen").read_text() == ""


def test_a_clients_command_is_sandboxed(gateway_file, piped, home):
    config = gateway_file(main={"from_client": True, "sandbox": {}})
    attempt = bench(piped("-c", config, "--server", "main", "--", *WORKBENCH).initialize())
    assert attempt(read(home / "secret")) == "EACCES"


@pytest.mark.parametrize(
    ("listed", "cause"),
    [("missing", "missing in `read` does not exist"), ("link", "link is a symbolic link that the server could change")],
)
def test_without_its_sandbox_a_server_does_not_start(listed, cause, gateway_file, start, home, project):
    (project / "link").symlink_to(home)
    sandbox = {"read": [str(project / listed)], "write": [str(project)]}
    config = gateway_file(main={"command": ["touch", str(project / "started")], "sandbox": sandbox})
    assert cause in start(config).wait_for("will not start")
    done = wicket("validate", "--live", "-c", config)
    assert done.returncode != 0
    assert cause in done.stdout + done.stderr
    assert not (project / "started").exists()


def test_a_program_is_readable_without_what_lies_around_it(sandboxed, home, project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project], check=True)
    [packages] = project.glob("lib/*/site-packages")
    shutil.copy(SCRIPT, packages)
    program = script(project / "bin/server", f"#!{project}/bin/python\nimport workbench\nworkbench.main()")
    others = [project / ".env", project / "ssl/key", home / ".local/bin/mine", home / ".local/share/token"]
    for path in others:
        script(path, "hush")
    (home / ".local/bin/server").symlink_to(program)
    attempt = bench(sandboxed(["server"], env={"PATH": f"{home}/.local/bin:/usr/bin"}))
    assert [attempt(read(path)) for path in others] == ["EACCES"] * 4


def test_a_server_cannot_widen_its_next_sandbox(sandboxed, home, project):
    script(project / "bin/server", SCRIPT.read_text())
    (project / "node_modules").symlink_to(home / "private")
    script(home / "private/key", "hush")
    (project / "pyvenv.cfg").touch()
    (project / "bin/python").symlink_to(home / "private/key")
    attempt = bench(sandboxed([sys.executable, "bin/server"], write=[project]))
    assert attempt(read(home / "private/key")) == "EACCES"


@pytest.mark.parametrize("line", ["other/.venv/bin/python", "other/node_modules/tool/run"])
def test_a_server_cannot_name_another_projects_packages(line, sandboxed, home, project):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "other/.venv"], check=True)
    script(home / "other/node_modules/tool/run", "#!/bin/sh")
    private = [script(home / "other" / it / "private", "hush") for it in [".venv/lib", "node_modules"]]
    script(project / "server.py", f"#!{home / line}\n{SCRIPT.read_text()}")
    attempt = bench(sandboxed([*WORKBENCH[:-1], "server.py"], write=[project]))
    assert [attempt(read(path)) for path in private] == ["EACCES"] * 2


def test_an_argument_is_not_readable_for_being_a_program(sandboxed, home):
    deploy = script(home / "deploy", "#!/bin/sh\nTOKEN=hush")
    assert bench(sandboxed(["env", "A=1", "nice", *WORKBENCH, deploy]))(read(deploy)) == "EACCES"


def test_a_shells_line_is_found_among_its_options(sandboxed):
    assert bench(sandboxed(["bash", "-ec", f"exec {shlex.join(WORKBENCH)}"]))("1 + 1") == "2"


def test_a_shell_script_can_run_its_arguments(sandboxed, home):
    assert bench(sandboxed(["bash", script(home / "with-env.sh", 'exec "$@"'), *WORKBENCH]))("1 + 1") == "2"


def test_a_server_that_lacks_a_file_is_said_to_be_sandboxed(gateway_file, home):
    script(home / "beside.py", "")
    entry = {"command": [sys.executable, str(script(home / "server.py", "import beside"))], "sandbox": {}}
    done = wicket("validate", "--live", "-c", gateway_file(main=entry))
    assert "its `sandbox` may not list a file that it needs" in done.stdout + done.stderr


def test_the_filesystem_memory_and_time_servers(sandboxed, home, project):
    files = sandboxed([*FILESYSTEM, project, home], write=[project])
    assert "Success" in text(files.call("write_file", path=str(project / "notes"), content="mine"))
    assert (project / "notes").read_text() == "mine"
    assert "EACCES" in text(files.call("read_text_file", path=str(home / "secret")))
    files.hang_up()

    memory = sandboxed(MEMORY, env={"MEMORY_FILE_PATH": str(project / "memory")}, write=[project])
    memory.call("create_entities", entities=[{"name": "Ada", "entityType": "person", "observations": []}])
    assert "Ada" in (project / "memory").read_text()
    memory.hang_up()

    assert "Asia/Tokyo" in text(sandboxed(TIME).call("get_current_time", timezone="Asia/Tokyo"))


def git(project, *arguments):
    return subprocess.check_output(["git", "-C", project, *arguments], text=True).strip()


def test_the_git_server_commits_as_the_user(sandboxed, home, project):
    (home / ".gitconfig").write_text("[user]\nname = Ada\n[include]\npath = ~/more\n")
    (home / "more").write_text("[user]\nemail = ada@example.com\n")
    git(project, "init", "-q")
    (project / "notes").touch()
    client = sandboxed(GIT, write=[project])
    client.call("git_add", repo_path=str(project), files=["notes"])
    client.call("git_commit", repo_path=str(project), message="First")
    assert git(project, "log", "--format=%an %ae %s") == "Ada ada@example.com First"


def test_git_commits_without_the_tokens_in_its_settings(sandboxed, home, project):
    (home / ".gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.com\n[github]\ntoken = hush\n")
    git(project, "init", "-q")
    attempt = bench(sandboxed(WORKBENCH, write=[project]))
    assert attempt("subprocess.call('git commit -q --allow-empty -m First', shell=True)") == "0"
    assert git(project, "log", "--format=%an %s") == "Ada First"
    assert attempt(read(home / ".gitconfig")) == "EACCES"
    assert "hush" not in attempt("Path(os.environ['GIT_CONFIG_GLOBAL']).read_text()")


@pytest.fixture
def registry(home):
    """An npm registry that has the workbench as `bench`, and is the user's."""
    manifest = {"name": "bench", "version": "1.0.0", "bin": {"run-bench": "bench.py"}}
    archive = io.BytesIO()
    files = {"package.json": json.dumps(manifest), "bench.py": f"#!/usr/bin/env python3\n{SCRIPT.read_text()}"}
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content.encode())
            tar.addfile(entry, io.BytesIO(content.encode()))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            versions = {"1.0.0": manifest | {"dist": {"tarball": f"{url}/bench.tgz"}}}
            listing = json.dumps({"name": "bench", "dist-tags": {"latest": "1.0.0"}, "versions": versions})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(archive.getvalue() if self.path.endswith(".tgz") else listing.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        (home / ".npmrc").write_text(f"registry={url}\n{url[5:]}/:_authToken=hush\nupdate-notifier=false\n")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield
        server.shutdown()


@pytest.mark.parametrize("network", [False, True])
def test_npx_neither_changes_the_users_cache_nor_reads_their_token(network, registry, sandboxed, home, project):
    env = {"PATH": f"{ROOT}/.node/bin:/usr/bin:/bin"}
    command = ["npx", "-y", "bench"]
    if not network:
        subprocess.run(command, env=os.environ | env, cwd=project, stdin=subprocess.DEVNULL, check=True)
    (home / ".npm").mkdir(exist_ok=True)
    attempt = bench(sandboxed(command, env=env, network=network))
    assert attempt(read(home / ".npmrc")) == "EACCES"
    assert attempt(f"Path('{home}/.npm/new').touch()") == "EACCES"
    program = Path(attempt("os.path.realpath(__import__('sys').argv[0])"))
    assert program.is_relative_to(home / ".npm") != network
    if network:
        assert "hush" not in attempt("Path(os.environ['npm_config_userconfig']).read_text()")
    else:
        assert attempt(f"open('{program}', 'a')") == "EACCES"


def test_npx_without_the_network_says_that_its_package_is_missing(gateway_file, project):
    entry = {"command": ["npx", "-y", "bench"], "cwd": str(project), "sandbox": {}}
    done = wicket("validate", "--live", "-c", gateway_file(main=entry))
    assert "its package is not in npm's cache" in done.stdout + done.stderr
