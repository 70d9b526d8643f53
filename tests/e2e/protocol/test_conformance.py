"""The official conformance suite, through the gateway to tests/servers/conformance."""

import json
import re
import subprocess

import pytest

from harness import ROOT, Process

NODE = ROOT / ".node/bin/node"
SUITE = ROOT / "tests/node_modules/@modelcontextprotocol/conformance"
# The suite runs these too, but leaves them out of its score.
UNSCORED = {
    "2025-11-25": ["server-session-lifecycle"],
    "2026-07-28": ["http-header-validation", "http-custom-header-server-validation"],
}


@pytest.fixture
def upstream():
    assert NODE.is_file() and SUITE.is_dir(), "run `scripts/setup node`"
    process = Process([NODE, ROOT / "tests/servers/conformance/main.js"])
    try:
        yield process.wait_for("listening on").split()[-1]
    finally:
        process.stop()
        print(process.log)


def required_scenarios(revision):
    requirements = (SUITE / f"requirements/{revision}.yaml").read_text()
    return re.search(r"^server:\n((?:  - .+\n)+)", requirements, re.MULTILINE)[1].replace("  - ", "").split()


def faults(results, scenario):
    """Stricter than the suite's own score: a warning counts, and so does a scenario that checked nothing."""
    [path] = results.glob(f"server-{scenario}-????-??-??T*/checks.json")
    checks = json.loads(path.read_text())
    if not any(check["status"] == "SUCCESS" for check in checks):
        yield f"{scenario}: no check passed"
    for check in checks:
        if check["status"] not in ("SUCCESS", "INFO"):
            yield f"{scenario}: {check['status']} {check['id']}: {check.get('errorMessage') or check.get('details')}"


@pytest.mark.parametrize(("revision", "count"), [("2025-11-25", 30), ("2026-07-28", 37)])
def test_every_required_scenario_passes(upstream, start, folder, tmp_path, revision, count):
    (folder / "policy.yaml").write_text("default: allow")
    gateway = start(folder / "policy.yaml", "--upstream", upstream)
    results = tmp_path / "results"

    command = [NODE, SUITE / "dist/index.js", "server", "--url", gateway.url, "--requirements", revision, "-o", results]
    suite = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)

    scenarios = required_scenarios(revision)
    assert len(set(scenarios)) == count
    assert results.is_dir(), suite.stderr
    found = [fault for scenario in scenarios + UNSCORED[revision] for fault in faults(results, scenario)]
    assert not found, "\n".join(found)
    assert suite.returncode == 0, suite.stdout + suite.stderr
