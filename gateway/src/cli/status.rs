//! `wicket status`

use std::io;
use std::time::Duration;

use bytesize::ByteSize;
use humantime::format_duration;
use wicket_base::text::visible;
use wicket_store::status::{Instance, QuotaUse, Refusals, Reload};

use super::flags::State;
use super::output::{print, print_json, table};

/// `--json` has the rest.
const SHOWN_QUOTAS: usize = 20;

#[derive(clap::Args)]
pub struct Flags {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: State,
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let status = flags.state.open()?.status().await?;
    if flags.json {
        return Ok(print_json(&status)?);
    }
    if status.instances.is_empty() {
        print("No gateway is running.\n")?;
    }
    status.instances.iter().try_for_each(print_instance)?;

    let header = ["COUNTER", "PLUGIN", "SERVER", "FOR", "USED", "WINDOW", "FREES"];
    let mut title = "Quotas in use".to_owned();
    if status.quotas.len() > SHOWN_QUOTAS {
        let more = if status.quotas_truncated { "the first " } else { "" };
        title += &format!(" (the fullest {SHOWN_QUOTAS} of {more}{})", status.quotas.len());
    }
    section(&title, &header, status.quotas.iter().take(SHOWN_QUOTAS).map(quota).collect())?;

    let header = ["RULE", "PLUGIN", "SERVER", "DENIED", "LIMITED", "LATEST"];
    let rules = status.denials.iter().map(refusals).collect();
    section("Rules that denied most in the last day", &header, rules)?;

    let [size, max_size] =
        [status.audit.size, status.audit.max_size].map(|size| ByteSize(size.cast_unsigned()));
    let age = span(status.audit.max_age_seconds);
    Ok(print(format!("Audit log: {size} of {max_size}, kept for {age}"))?)
}

fn print_instance(instance: &Instance) -> io::Result<()> {
    let Instance { pid, version, started, .. } = instance;
    print(format!("Wicket {}, process {pid}, running since {started}", visible(version)))?;
    if let Some(config) = &instance.config {
        print(format!("  Configuration: {}", visible(config)))?;
    }
    print(format!("  Servers: {}", visible(&instance.servers.join(", "))))?;
    match &instance.last_reload {
        None => {}
        Some(Reload { time, error: None }) => print(format!("  Reloaded at {time}"))?,
        Some(Reload { time, error: Some(error) }) => {
            print(format!(
                "  The reload at {time} failed; the last good configuration is in force"
            ))?;
            error.lines().try_for_each(|line| print(format!("    {}", visible(line))))?;
        }
    }
    for warning in &instance.policy_warnings {
        print(format!("  Warning: {}", visible(warning)))?;
    }
    if !instance.protection.is_empty() {
        let servers = instance.protection.iter().map(|it| {
            vec![
                it.server.clone(),
                it.kind.clone(),
                it.reason.clone().unwrap_or_else(|| "-".into()),
            ]
        });
        indented(&table(&["SERVER", "PROTECTION", "REASON"], servers))?;
    }
    let plugins = instance.plugins.iter().map(|plugin| {
        let server = plugin.server.as_deref().unwrap_or("(all)");
        vec![plugin.name.clone(), server.into(), plugin.mode.clone(), plugin.digest.clone()]
    });
    indented(&table(&["PLUGIN", "SERVER", "MODE", "DIGEST"], plugins))
}

fn section(title: &str, header: &[&str], rows: Vec<Vec<String>>) -> io::Result<()> {
    if rows.is_empty() {
        return print(format!("{title}: none\n"));
    }
    print(title)?;
    indented(&table(header, rows))
}

fn indented(text: &str) -> io::Result<()> {
    text.lines().try_for_each(|line| print(format!("  {line}")))?;
    print("")
}

fn quota(quota: &QuotaUse) -> Vec<String> {
    vec![
        quota.counter.clone(),
        quota.plugin.clone(),
        quota.server.clone().unwrap_or_else(|| "(all)".into()),
        quota
            .holder
            .as_ref()
            .map_or("everyone".into(), |holder| format!("{} {holder}", quota.scope)),
        format!("{} of {}", quota.used, quota.max),
        format!("{} {}", span(quota.seconds.into()), quota.window),
        quota.frees_at.to_string(),
    ]
}

fn refusals(rule: &Refusals) -> Vec<String> {
    vec![
        rule.rule.clone(),
        rule.plugin.clone().unwrap_or_else(|| "-".into()),
        rule.server.clone(),
        rule.denied.to_string(),
        rule.limited.to_string(),
        rule.latest.to_string(),
    ]
}

/// Whole days stay days, which `format_duration` would turn into months and odd hours.
fn span(seconds: u64) -> String {
    match seconds % 86_400 {
        0 => format!("{}d", seconds / 86_400),
        _ => format_duration(Duration::from_secs(seconds)).to_string(),
    }
}
