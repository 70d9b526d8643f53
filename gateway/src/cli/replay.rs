//! `wicket replay`

use std::path::PathBuf;
use std::process::ExitCode;

use wicket_base::text::visible;
use wicket_store::audit::parse_time;

use super::flags::State;
use super::output::{print, print_json};
use super::running::host;
use crate::config::{self, Sources};
use crate::tools::replay;
use crate::tools::replay::Selection;
use crate::tools::replay::report::{Decision, Finding, Group, Report, Skip, Topic};

/// With `--fail-on-change`. 1 is an error, and 2 a wrong flag.
const CHANGED: u8 = 3;
const INCONCLUSIVE: u8 = 4;

#[derive(clap::Args)]
pub struct Flags {
    /// The candidate: a policy, or a gateway file
    #[arg(short = 'c', long = "config", value_name = "FILE", required_unless_present = "plugins")]
    file: Option<PathBuf>,
    /// Also run this plugin; may be repeated
    #[arg(long = "plugin", value_name = "FILE|BUILT-IN")]
    plugins: Vec<String>,
    /// Only calls from this time on: an age such as 24h, a date, or an RFC 3339 time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<u64>,
    /// Only calls before this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<u64>,
    /// Only this server's calls
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Exit with 3 if a call would change, and with 4 if one cannot be judged or there is none
    #[arg(long)]
    fail_on_change: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: State,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    let Flags { file, plugins, since, until, server, fail_on_change, json, state } = flags;
    let has_file = file.is_some();
    let config = config::load_policy_alone(&Sources {
        file,
        plugins,
        only_decides: true,
        ..Sources::default()
    })?;
    let selection = Selection { since, until, server };
    let report = replay::run(config, has_file, host()?, state.open_to_read()?, selection).await?;
    if json {
        print_json(&report)?;
    } else {
        print(lines(&report).iter().map(|line| visible(line)).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(match report {
        _ if !fail_on_change => ExitCode::SUCCESS,
        Report { changed: 1.., .. } => CHANGED.into(),
        Report { unjudged: 1.., .. } | Report { unchanged: 0, .. } => INCONCLUSIVE.into(),
        _ => ExitCode::SUCCESS,
    })
}

fn lines(report: &Report) -> Vec<String> {
    let Report { unchanged, changed, unjudged, skipped, changes, cannot_be_judged, notes } = report;
    let mut lines: Vec<_> = changes.iter().chain(cannot_be_judged).flat_map(describe).collect();
    lines.extend(notes.iter().map(|note| format!("Note: {note}")));
    for (why, count) in skipped {
        let why = match why {
            Skip::StoppedByGateway => "that the gateway stopped, and no plugin",
            Skip::AllowedMethod => "under `allow_methods`",
            Skip::UnknownServer => "to servers that the candidate does not have",
        };
        lines.push(format!("Skipped {} {why}", calls(*count)));
    }
    lines.push(match unchanged + changed + unjudged {
        0 => "There are no calls to replay".into(),
        all => format!(
            "Replayed {}: {changed} would change, {unchanged} would not, {unjudged} cannot be judged",
            calls(all)
        ),
    });
    lines
}

fn describe(group: &Group) -> Vec<String> {
    let Topic { server, name, finding, .. } = &group.topic;
    let finding = match finding {
        Finding::Change { before, after } => format!("{} -> {}", word(before), word(after)),
        Finding::Unjudged { plugin, advice, .. } => {
            format!("cannot be judged by {plugin}; {advice}")
        }
    };
    let mut lines = vec![format!("{server}/{name}, {}: {finding}", calls(group.calls))];
    for example in &group.examples {
        let more = example.arguments.iter().chain(&example.message);
        let more: String = more.map(|text| format!("  {text}")).collect();
        lines.push(format!("  {}  {}{more}", example.time, example.grant));
    }
    lines.push(String::new());
    lines
}

fn word(Decision { outcome, plugin, rule }: &Decision) -> String {
    let outcome = format!("{outcome:?}").to_lowercase();
    let cause: Vec<_> = plugin.iter().chain(rule).map(String::as_str).collect();
    if cause.is_empty() { outcome } else { format!("{outcome} ({})", cause.join(": ")) }
}

fn calls(count: u64) -> String {
    format!("{count} call{}", if count == 1 { "" } else { "s" })
}
