"""`wicket plugin inspect` and `wicket plugin bench`."""

import hashlib
import json

import pytest

from harness import wicket


def test_inspect_describes_a_file_or_a_built_in(probe):
    digest = hashlib.sha256(probe.read_bytes()).hexdigest()
    seen = json.loads(wicket("plugin", "inspect", probe, "--json").stdout)
    assert (seen["sha256"], seen["bytes"]) == (digest, probe.stat().st_size)
    assert (seen["interface"], seen["permissions"]) == ("wicket:policy@0.1.0", ["store", "http", "rewrite"])
    assert "wicket:policy/store@0.1.0" in seen["imports"]

    table = wicket("plugin", "inspect", probe).stdout
    assert digest in table and "store, http, rewrite" in table
    assert "http" not in json.loads(wicket("plugin", "inspect", "rules", "--json").stdout)["permissions"]


@pytest.mark.parametrize("command", ["inspect", "bench"])
def test_a_file_that_is_no_plugin_is_named_for_what_it_is(command, tmp_path):
    (tmp_path / "core.wasm").write_bytes(b"\0asm\1\0\0\0")
    for used, words in [(tmp_path / "core.wasm", "core"), (tmp_path / "gone.wasm", "gone.wasm"), ("rulez", "`rules`")]:
        done = wicket("plugin", command, used)
        assert (done.returncode, done.stdout) == (1, "") and words in done.stderr


def test_bench_times_the_call_that_it_is_given(probe):
    config = json.dumps({"tools": {"nap": [{"do": "sleep", "ms": 5}, "ask"]}})
    report = json.loads(wicket("plugin", "bench", probe, "--config", config, "--tool", "nap", "--json").stdout)
    assert report["verdicts"] == {"allow": 0, "deny": 0, "ask": report["calls"]}
    assert 5000 <= report["call_median_us"] <= report["call_p99_us"]
    assert report["compile_ms"] > report["start_ms"] > 0


def test_bench_needs_no_configuration_for_the_built_in():
    assert "0 denied" in wicket("plugin", "bench", "rules").stdout


def test_bench_fails_with_a_plugin_that_faults(probe):
    done = wicket("plugin", "bench", probe, "--arguments", '{"probe": "spin"}')
    assert done.returncode == 1 and "time limit" in done.stderr
    assert "JSON object" in wicket("plugin", "bench", probe, "--arguments", "[]").stderr
