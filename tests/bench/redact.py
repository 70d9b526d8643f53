#!/usr/bin/env python3
"""Measures the `redact` plugin in a running gateway: its CPU time, misses and false alarms. Needs Linux."""

import argparse
import base64
import importlib
import json
import os
import random
import string
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MIB = 1 << 20
TARGET_MS = 20
MASK = "[REDACTED"
BEGIN, END = (f"-----{word} PRIVATE" + " KEY-----\n" for word in ("BEGIN", "END"))
COMMANDS = ["git log --stat -n 150", "git log --color -p -n 15", "ls -laR --color=always /usr/share/doc", "df -h"]
COMMANDS += ["dpkg -l", "cat Cargo.lock", "cat tests/package-lock.json", "git help -a", "openssl list -options des"]
PLACES = ["{}", "export SERVICE_TOKEN={}", 'client = Client("{}")', "\x1b[1;32m{}\x1b[0m", '  "value": "{}",']
NAMED = ["DB_PASSWORD={}", "password: {}", 'password = "{}"', "https://app:{}@db.example/main", "--password={}"]
Send = Callable[[str, int], tuple[Any, float]]


class Refused(Exception):
    """The gateway did not pass the result on."""


@contextmanager
def gateway(plugins: list[Any]) -> Iterator[Send]:
    """Has a server answer with a text, repeated. Gives the reply, and the gateway's CPU time in ms."""
    harness = importlib.import_module("harness")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "allow.yaml").write_text("default: allow")
        server = harness.Recorder(folder / "record").entry | {"policy": "allow.yaml", "plugins": plugins}
        (folder / "gateway.json").write_text(json.dumps({"servers": {"main": server}}))
        process = harness.Gateway(folder / "gateway.json", folder / "state", [])
        try:
            process.wait_until_listening()
            session = process.session()
            # What clock_getcpuclockid gives.
            clock = ~process.popen.pid << 3 | 2

            def send(text: str, times: int) -> tuple[Any, float]:
                began = time.clock_gettime(clock)
                reply = session.call("large", text=text, times=times)
                spent = (time.clock_gettime(clock) - began) * 1000
                if reply.outcome != "ran":
                    raise Refused(reply.text)
                return reply, spent

            yield send
        finally:
            process.stop()


def samples() -> dict[str, list[str]]:
    outputs = [subprocess.run(each, shell=True, cwd=ROOT, capture_output=True).stdout[:MIB] for each in COMMANDS]
    sources = {
        "Python": Path(sysconfig.get_path("stdlib")).glob("*.py"),
        "Python packages": Path(sysconfig.get_path("purelib")).glob("*/*.py"),
        "Rust": Path.home().glob(".cargo/registry/src/*/*/src/*.rs"),
    }
    found = {"terminal": outputs}
    for name, paths in sources.items():
        found[name] = [path.read_bytes() for path in random.Random(1).sample(sorted(paths), 120)]
    return {name: [each.decode(errors="replace") for each in texts] for name, texts in found.items()}


def planted(dice: random.Random) -> Iterator[tuple[str, str, str]]:
    """A kind, a line, and the part of it that must not be shown."""

    def noise(length: int, letters: str = string.ascii_letters + string.digits) -> str:
        return "".join(dice.choices(letters, k=length))

    tokens = ["AK" + "IA" + noise(16, string.ascii_uppercase + "234567"), "gh" + "p_" + noise(36)]
    tokens += ["AI" + "za" + noise(35), "sk" + "-ant-" + noise(90), "sk" + "_live_" + noise(24), "hf" + "_" + noise(34)]
    for token in tokens:
        yield "token with a prefix", dice.choice(PLACES).format(token), token[-12:]
    yield "JWT", dice.choice(PLACES).format(f"eyJ{noise(33)}.eyJ{noise(60)}.{(last := noise(43))}"), last
    body = base64.encodebytes(dice.randbytes(600)).decode()
    yield "private key", dice.choice([BEGIN + body + END, BEGIN + body, body + END]), dice.choice(body.split())
    for kind, value in [("generated", noise(16)), ("lower-case", noise(9, string.ascii_lowercase))]:
        yield f"{kind} password, named", dice.choice(NAMED).format(value), value
    yield "key with no prefix, in any place", dice.choice(PLACES).format(value := noise(40)), value


def accuracy(send: Send, texts: dict[str, list[str]]) -> None:
    for name, group in texts.items():
        lines = [line for text in group for line in send(text, 1)[0].text.splitlines()]
        alarms = [line.strip()[:140] for line in lines if MASK in line]
        print(f"{name}: {sum(map(len, group)) / MIB:.1f} MiB, {len(lines)} lines, {len(alarms)} masked")
        for line in alarms:
            print(f"    {line!r}")
    dice, total, missed = random.Random(7), Counter[str](), Counter[str]()
    for _ in range(100):
        lines = dice.choice(dice.choice(list(texts.values()))).splitlines()[:200]
        secrets = list(planted(dice))
        for _, line, _ in secrets:
            lines.insert(dice.randint(0, len(lines)), line)
        shown = send("\n".join(lines), 1)[0].text
        total.update(kind for kind, _, _ in secrets)
        missed.update(kind for kind, _, secret in secrets if secret in shown)
    for kind, count in total.items():
        print(f"{kind}: missed {missed[kind]} of {count}")


def cost(send: Send, plain: Send, text: str, size: int) -> float:
    times = max(1, size * MIB // len(json.dumps(text)[1:-1]))
    with_plugin, without = (min(each(text, times)[1] for _ in range(5 if size == 1 else 2)) for each in (send, plain))
    return with_plugin - without


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wicket", default=str(ROOT / "target/release/wicket"))
    parser.add_argument("--plugin", default="redact")
    parser.add_argument("--config", type=json.loads, default={})
    options = parser.parse_args()
    os.environ["WICKET"] = options.wicket
    sys.path.insert(0, str(ROOT / "tests/e2e"))
    texts = samples()
    ordinary = {name: "".join(texts[name])[: MIB // 4] for name in ("terminal", "Python")}
    hostile = {"only secrets": "DB_PASS=a1b\n", "unclosed BEGIN lines": BEGIN, "names": "token=", "JWT starts": "eyJ"}
    hostile |= {"token starts": "sk-", "backslashes": "\\", "escaped secrets": "DB_PASS=a1b " * 50 + "\\" * 16}
    slowest = 0.0
    with gateway([{"use": options.plugin, "config": options.config}]) as send, gateway([]) as plain:
        accuracy(send, texts)
        for name, text in (ordinary | hostile).items():
            try:
                small, large = (cost(send, plain, text, size) for size in (1, 12))
            except Refused as refusal:
                print(f"{name}: {refusal}")
                slowest = float("inf")
                continue
            print(f"{name}: 1 MiB {small:.1f} ms, 12 MiB {large:.0f} ms", flush=True)
            slowest = max(slowest, small if name in ordinary else 0)
    return int(slowest >= TARGET_MS)


if __name__ == "__main__":
    sys.exit(main())
