#!/usr/bin/env python3
"""Compares Wicket (one regex rule, one quota, audit on) with nginx as a plain proxy, on one upstream."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import flood
import sizes
import start
import throughput
from servers import HERE, BenchError, Server, start_upstream

RELEASE = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent.parent / "target")) / "release"
PARTS = ["table", "variants", "flood", "sizes", "start"]


def bench(options: argparse.Namespace, folder: Path) -> None:
    wicket, cache = options.wicket.resolve(), folder / "cache"
    os.environ["XDG_CACHE_HOME"] = str(cache)
    with start_upstream(options.upstream.resolve(), folder, options.upstream_port) as upstream:
        if {"table", "variants"} & set(options.parts):
            throughput.report(options, upstream, folder)
        if "flood" in options.parts:
            flood.report(wicket, upstream, folder, options.rounds, options.seconds)
        if "sizes" in options.parts:
            sizes.report(wicket, upstream, folder)
        if "start" in options.parts:
            start.report(wicket, upstream, folder, cache)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def other_gateway(url: str) -> Server:
    parts = urlsplit(url)
    if parts.scheme != "http" or not parts.hostname or ":" in parts.hostname:
        raise argparse.ArgumentTypeError("expected a URL such as http://127.0.0.1:3000/mcp")
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Server(url, parts.port or 80, 0, parts.hostname, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wicket", type=Path, nargs="?", default=RELEASE / "wicket")
    parser.add_argument("upstream", type=Path, nargs="?", default=RELEASE / "wicket-bench-upstream")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="variants are rows of the table")
    parser.add_argument("--rounds", type=positive, default=5)
    parser.add_argument("--seconds", type=positive, default=3, help="of load, for each row in each round")
    parser.add_argument("--stored-rows", type=positive, default=10_000_000, help="for the variant with a long audit")
    parser.add_argument("--upstream-port", type=positive, default=0, help="the upstream's port [default: any]")
    parser.add_argument(
        "--other",
        type=other_gateway,
        action="append",
        default=[],
        metavar="URL",
        help="a running gateway before http://127.0.0.1:UPSTREAM_PORT/mcp, for a row of its own; may be repeated",
    )
    options = parser.parse_args()
    if options.other and not options.upstream_port:
        parser.error("--other needs --upstream-port: the port that you have pointed that gateway at")
    try:
        # /tmp is often in memory, which would flatter the store.
        with tempfile.TemporaryDirectory(prefix="wicket-bench-", dir=os.environ.get("TMPDIR", "/var/tmp")) as folder:
            bench(options, Path(folder).resolve())
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"bench: {error}")


if __name__ == "__main__":
    main()
