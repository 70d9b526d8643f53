#!/usr/bin/env python3
"""Builds each language's plugin template, and times it with `wicket plugin bench`."""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from servers import HERE
from tables import print_table

ROOT = HERE.parents[1]
LANGUAGES = ["rust", "c", "go", "js", "python"]
# About what a 500-byte call holds. Each template parses it, checks the command and asks for quota.
ARGUMENTS = json.dumps({"command": "ls -l", "context": "x" * 250})


def measure(wicket: Path, folder: Path, language: str) -> list[str]:
    def run(*words: str | Path) -> bytes:
        return subprocess.run([wicket, "plugin", *words], check=True, stdout=subprocess.PIPE).stdout

    project = folder / language / "guard"
    run("new", project, "--lang", language)
    if language == "go":
        # scripts/setup-languages finds this copy, so that no Go module proxy is needed.
        with (project / "go.mod").open("a") as manifest:
            manifest.write(f'replace go.bytecodealliance.org/pkg => "{ROOT}/.languages/go-pkg"\n')
    run("build", project)
    component = project / "guard.wasm"
    found = json.loads(run("bench", component, "--arguments", ARGUMENTS, "--json"))
    if found["verdicts"]["allow"] != found["calls"]:
        raise SystemExit(f"the {language} template did not allow every call: {found}")
    return [
        language,
        f"{component.stat().st_size / 1024:,.0f} KiB",
        f"{found['compile_ms'] / 1000:.2f} s",
        f"{found['start_ms']:.1f} ms",
        f"{found['call_median_us']:,.1f} µs",
        f"{found['call_p99_us']:,.0f} µs",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wicket", type=Path, default=ROOT / "target/release/wicket")
    parser.add_argument("--languages", nargs="+", choices=LANGUAGES, default=LANGUAGES)
    options = parser.parse_args()
    os.environ.setdefault("CARGO_TARGET_DIR", str(ROOT / "target/templates"))
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(options.wicket, Path(folder), language) for language in options.languages]
    print_table(["Language", "Component", "Compiling, once", "A new instance", "A call, median", "A call, p99"], rows)


if __name__ == "__main__":
    main()
