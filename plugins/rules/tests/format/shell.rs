use std::process::Command;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::conditions::Reading::{self, Doubtful, Fails, Holds};
use crate::operators::reading;
use crate::tool;

fn runs_only(allowed: &Value, command: impl Into<Value>) -> Reading {
    let condition = json!({"path": "args.x", "op": "runs_only", "value": allowed});
    reading(&condition, "UTC", &tool("t", &json!({"x": command.into()}).to_string()))
}

#[test]
fn only_the_allowed_commands_run() {
    let allowed = json!(["pytest", "git status", {"exactly": "make test"}]);
    let plain = [
        "pytest",
        "  pytest -x tests/*.py::test_a[1] \n",
        "pytest -k 'a or (b; $c)' \"x y\" a\\ b",
        "git status && pytest || make test; git 'status' | pytest\npytest;",
        "pytest -k \"a;\\\"b\" fix/#12",
    ];
    let others = [
        "pytest; rm -rf ~",
        "pytest && rm x",
        "pytest\nrm x",
        "pytest | sh",
        "pytest2",
        "./pytest",
        "git",
        "git -c a=b status",
        "git push",
        "'git status'",
        "make test deploy",
        "env pytest",
    ];
    let doubtful = [
        "",
        "pytest $(rm x)",
        "pytest `rm x`",
        "pytest \"$(rm x)\"",
        "pytest $HOME",
        "pytest > ~/.bashrc",
        "pytest 2>&1",
        "pytest <(rm x)",
        "pytest <<EOF",
        "A=1 pytest",
        "PATH=. ; pytest",
        "(pytest)",
        "pytest & rm x",
        "pytest &&",
        "pytest 'open",
        "pytest \\",
        "pytest \\\nx",
        "pytest # '\nrm x # '",
        "pytest !!",
        "pytest 'a\\' ; rm x ; \\''",
        "pytest '\u{15}rm x\r'",
        "pytest *(e:'rm x':)",
        "; pytest",
    ];
    for (commands, expected) in [(&plain[..], Holds), (&others, Fails), (&doubtful, Doubtful)] {
        for command in commands {
            assert_eq!(runs_only(&allowed, *command), expected, "{command:?}");
        }
    }
    assert_eq!(runs_only(&allowed, json!(["pytest", "rm -rf ~"])), Doubtful);
}

const PIECES: &[&str] = &[
    " ok", " ok", " ok ", " ", "bad", " bad", ";", "&&", "||", "|", "&", "\n", "'", "'", "\"",
    "\"", "\\", "#", "$", "(", ")", "`", "=", "{", "}", ",", "';bad'", "\";bad\"", "\\;",
];

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn bash_runs_nothing_else(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..8)) {
        let line = format!("ok {}", pieces.concat());
        if runs_only(&json!("ok"), &*line) == Holds {
            // With no PATH, any other command is an error on standard error.
            let script = format!("PATH=/nowhere; ok() {{ :; }}\n{line}");
            let run = Command::new("bash").args(["--norc", "-c", &script]).output().unwrap();
            prop_assert_eq!(String::from_utf8_lossy(&run.stderr), "", "{:?}", line);
            prop_assert!(run.status.success());
        }
    }
}
