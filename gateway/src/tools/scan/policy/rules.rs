//! The rules that a scan gives a tool, each as one line of YAML.

use wicket_base::text;
use wicket_protocol::Json;
use wicket_risk::{Category, Running, Step};

const RUNS: &str = "name: runs what it is given, action: require_approval, \
                    reason: This call runs what it is given and so can do whatever the server can.";

pub const UNREVIEWED: &str = "{name: not reviewed, action: require_approval, \
                              reason: This tool has not been reviewed and could get round the other rules.}";

/// For the categories that are never simply allowed.
pub fn stop(category: Category, strict: bool) -> Option<String> {
    let harm = match category {
        Category::Destructive => "destroy something for good",
        Category::Financial => "move money",
        Category::Read | Category::Write | Category::Execute => return None,
    };
    let action = if strict { "deny" } else { "require_approval" };
    Some(format!(
        "{{name: {}, action: {action}, reason: This tool can {harm}.}}",
        category.into_str()
    ))
}

pub fn limit(category: Category) -> Option<String> {
    let (max, window) = match category {
        // Long enough for a burst, such as the files of a new project.
        Category::Write => (150, "5m"),
        Category::Execute => (10, "60s"),
        Category::Read | Category::Destructive | Category::Financial => return None,
    };
    Some(format!("{{rate_limit: {{max: {max}, window: {window}, scope: grant}}}}"))
}

/// Asks before the tool runs anything, but for the arguments that another rule `covers`.
pub fn asks(running: &Running, covers: impl Fn(&str) -> bool) -> Vec<String> {
    let paths: Option<Vec<_>> = running.parameters.iter().map(|steps| path(steps)).collect();
    let Some(paths) = paths.filter(|_| !running.always) else { return vec![format!("{{{RUNS}}}")] };
    let when_given = |path: &String| {
        format!("{{{RUNS}, conditions: [{{path: {}, op: exists}}]}}", Json::of(path))
    };
    paths.iter().filter(|path| !covers(path)).map(when_given).collect()
}

/// None if a key cannot be written in a policy's path.
fn path(steps: &[Step]) -> Option<String> {
    let mut path = String::from("args");
    for (at, step) in steps.iter().enumerate() {
        path.push('.');
        match step {
            Step::Each if at > 0 => path.push('*'),
            Step::Key(key) if is_plain(key) => path.push_str(&key.replace('.', "\\.")),
            _ => return None,
        }
    }
    Some(path)
}

fn is_plain(key: &str) -> bool {
    !key.is_empty()
        && key.trim() == key
        && !key.chars().any(|c| matches!(c, '*' | '\\' | '[') || text::is_unseen(c))
}
