//! `wicket plugin bench`

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;
use std::time::Instant;
use wicket_protocol::Json;

use anyhow::anyhow;
use serde::Serialize;
use serde_json::value::RawValue;
use wicket_host::Call;
use wicket_host::Code;
use wicket_host::Destination;
use wicket_host::Host;
use wicket_host::Kind;
use wicket_host::Permissions;
use wicket_host::Plugin;
use wicket_host::Verdict;
use wicket_store::Store;

use crate::config;
use wicket_decision::{Categories, PluginKeys};

/// Enough for a steady median and 99th percentile.
const MAX_STARTS: usize = 20;
const MAX_CALLS: usize = 10_000;
/// For each of the two, so that a slow plugin is measured as quickly as a fast one.
const MAX_TIME: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Flags {
    /// A .wasm file, or a built-in plugin's name
    #[arg(value_name = "FILE|BUILT-IN")]
    plugin: String,
    /// The plugin's configuration [default: {}; for `rules`, a policy that allows every call]
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    config: Option<String>,
    /// The tool that is called
    #[arg(long, value_name = "NAME", default_value = "tool")]
    tool: String,
    /// The call's arguments
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = parse_object)]
    arguments: Json,
    /// A host that the plugin may send requests to, in each of thousands of calls
    #[arg(long, value_name = "HOST[:PORT]")]
    permit_http: Vec<Destination>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    compile_ms: f64,
    start_ms: f64,
    call_median_us: f64,
    call_p99_us: f64,
    calls: usize,
    /// So that it shows which path through the plugin was timed.
    verdicts: Verdicts,
}

#[derive(Default, Serialize)]
struct Verdicts {
    allow: usize,
    deny: usize,
    ask: usize,
}

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let report = measure(&flags).await?;
    let text = if flags.json { serde_json::to_string(&report)? } else { table(&report) };
    Ok(writeln!(io::stdout(), "{text}")?)
}

async fn measure(flags: &Flags) -> anyhow::Result<Report> {
    let mut entry = config::load_plugin(&flags.plugin)?;
    if let Some(config) = &flags.config {
        entry.spec.config.clone_from(config);
    } else if entry.spec.code == Code::BuiltIn("rules") {
        // It refuses an empty policy.
        entry.spec.config = r#"{"default":"allow"}"#.into();
    }
    entry.spec.permissions =
        Permissions { store: true, rewrite: true, http: flags.permit_http.clone() };
    let explain = |error| entry.load_error(error);

    // Without the cache, which would hide the compilation.
    let host = Host::new(None)?;
    let began = Instant::now();
    host.inspect(&entry.spec.code).await.map_err(explain)?;
    let compile = began.elapsed();

    let keys = Arc::new(PluginKeys::new(Store::in_memory()?, None, &entry.spec.name));
    let plugin = host.load(entry.spec.clone(), keys).await.map_err(explain)?;
    let starts = sample(MAX_STARTS, async || {
        let began = Instant::now();
        plugin.start_spare().await.map_err(explain)?;
        Ok(began.elapsed())
    })
    .await?;

    time_call(&plugin, flags, &mut Verdicts::default()).await?;
    let mut verdicts = Verdicts::default();
    let calls = sample(MAX_CALLS, async || time_call(&plugin, flags, &mut verdicts).await).await?;
    let nanoseconds =
        |times: &[Duration], percent: usize| times[times.len() * percent / 100].as_nanos() as f64;
    Ok(Report {
        compile_ms: compile.as_nanos() as f64 / 1e6,
        start_ms: nanoseconds(&starts, 50) / 1e6,
        call_median_us: nanoseconds(&calls, 50) / 1e3,
        call_p99_us: nanoseconds(&calls, 99) / 1e3,
        calls: calls.len(),
        verdicts,
    })
}

/// At least one time, in ascending order.
async fn sample(
    max: usize,
    mut time_one: impl AsyncFnMut() -> anyhow::Result<Duration>,
) -> anyhow::Result<Vec<Duration>> {
    let began = Instant::now();
    let mut times = vec![time_one().await?];
    while times.len() < max && began.elapsed() < MAX_TIME {
        times.push(time_one().await?);
    }
    times.sort();
    Ok(times)
}

async fn time_call(
    plugin: &Plugin,
    flags: &Flags,
    seen: &mut Verdicts,
) -> anyhow::Result<Duration> {
    let call = Arc::new(Call {
        category: Categories::classified(&flags.tool, None),
        arguments: flags.arguments.clone(),
        ..Call::new(Kind::Tool, "bench".into(), flags.tool.clone(), "local".into())
    });
    let began = Instant::now();
    let answer = plugin.on_call(&call).await;
    let time = began.elapsed();
    match answer.map_err(|fault| anyhow!("plugin {:?} {fault}", plugin.name()))?.verdict {
        Verdict::Allow => seen.allow += 1,
        Verdict::Deny(_) => seen.deny += 1,
        Verdict::Ask(_) => seen.ask += 1,
    }
    Ok(time)
}

fn table(report: &Report) -> String {
    let Report { compile_ms, start_ms, call_median_us, call_p99_us, calls, verdicts } = report;
    let Verdicts { allow, deny, ask } = verdicts;
    format!(
        "compile    {compile_ms:.0} ms\n\
         start      {start_ms:.2} ms\n\
         warm call  {call_median_us:.1} µs median, {call_p99_us:.1} µs at the 99th percentile\n\
         calls      {calls}: {allow} allowed, {deny} denied, {ask} asked"
    )
}

fn parse_json(text: &str) -> Result<String, String> {
    let value: &RawValue =
        serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
    Ok(value.get().to_owned())
}

fn parse_object(text: &str) -> Result<Json, String> {
    let json = Json::parse(parse_json(text)?.into()).ok().filter(Json::is_object);
    json.ok_or_else(|| "write a JSON object".to_owned())
}
