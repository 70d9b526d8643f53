//! The paths that conditions and limits read.

use super::node::{Node, Result, quoted};
use crate::condition::{Path, Root, Step};

pub fn path(node: &Node) -> Result<Path> {
    let text = node.text()?;
    let keys = split(&text);
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    let fault = |what: &str| node.error(format!("{} {what}", quoted(&text)));
    if keys.iter().any(|key| key.is_empty() || key.trim() != *key) {
        return Err(fault("has an empty step or a stray space"));
    }
    if keys.iter().any(|key| is_subscript(key)) {
        return Err(fault("has a subscript").help("write `args.files.0` or `args.files.*`"));
    }
    let (root, rest) = match keys.as_slice() {
        ["args"] | ["args", "*", ..] | ["caller", "claims"] | ["caller", "claims", "*", ..] => {
            let help = "write `args.NAME` or `caller.claims.NAME`";
            return Err(fault("names no argument or claim").help(help));
        }
        ["args", key, rest @ ..] => (Root::Argument((*key).to_owned()), rest),
        ["caller", "claims", key, rest @ ..] => (Root::Claim((*key).to_owned()), rest),
        ["caller", "grant"] => (Root::Grant, &[][..]),
        ["caller", rest @ ..] => {
            let error = fault("is not known of a caller");
            let known = ["grant", "claims"];
            return Err(match rest.first().filter(|key| **key != "grant") {
                Some(key) => error.suggest(key, &known),
                None => error.help("write `caller.grant` or `caller.claims.NAME`"),
            });
        }
        ["server"] | ["server", "name"] => (Root::Server, &[][..]),
        ["tool", "name"] => (Root::ToolName, &[][..]),
        ["tool", "category"] => (Root::Category, &[][..]),
        ["time", "hour"] => (Root::Hour, &[][..]),
        ["time", "weekday"] => (Root::Weekday, &[][..]),
        ["time", "date"] => (Root::Date, &[][..]),
        ["server", ..] => return Err(fault("is not known").help("write `server.name`")),
        ["tool" | "category", ..] => {
            return Err(fault("is not known").help("write `tool.name` or `tool.category`"));
        }
        ["time", ..] => {
            let help = "write `time.hour`, `time.weekday` or `time.date`";
            return Err(fault("is not known").help(help));
        }
        ["state", ..] => return Err(fault("can only be the bound of its own rule's `state`")),
        _ => {
            let root = text.split('.').next().unwrap_or_default();
            let error = node.error(format!("unknown path root {}", quoted(root)));
            return Err(error.suggest(root, &["args", "caller", "server", "tool", "time", "state"]));
        }
    };
    let step = |key: &&str| if *key == "*" { Step::Every } else { Step::Key((*key).to_owned()) };
    Ok(Path { steps: rest.iter().map(step).collect(), root, text })
}

/// Splits at dots, except `\.`, which is a dot inside a key.
fn split(path: &str) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    for part in path.split('.') {
        match keys.last_mut().filter(|key| key.ends_with('\\')) {
            Some(key) => {
                key.pop();
                key.extend([".", part]);
            }
            None => keys.push(part.to_owned()),
        }
    }
    keys
}

fn is_subscript(key: &str) -> bool {
    let inside = key.strip_suffix(']').and_then(|key| key.rsplit_once('['));
    inside.is_some_and(|(_, index)| index == "*" || index.parse::<usize>().is_ok())
}
