//! `wicket scan`

use std::fs::File;
use std::io::{IsTerminal, Read, Write};
use std::path::{Path, PathBuf, absolute};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::ensure;
use clap::ArgGroup;
use futures_util::{StreamExt, TryStreamExt, stream};
use wicket_base::text::{line, visible};
use wicket_risk::Level;

use super::{flags, output};
use crate::config::ready_policies::{Entry, ReadyPolicies};
use crate::config::{self, StdioConfig, UpstreamConfig};
use crate::tools::files::{folder_of, save};
use crate::tools::scan;
use crate::tools::scan::input::{Reach, Target};
use crate::tools::scan::output::{command_line, count_of_tools, html, terminal};
use crate::tools::scan::policy::Review;
use crate::tools::scan::{Listed, Report, input};

/// 1 is for errors, and 2 for a wrong command line.
const RISK_FOUND: u8 = 3;

/// Each may be a package runner that first downloads its server.
const SERVERS_AT_ONCE: usize = 4;

#[derive(clap::Args)]
#[command(group(ArgGroup::new("input").required(true).args(["command", "url", "tools", "file"])))]
#[command(group(ArgGroup::new("outputs").multiple(true).args(["html", "policy"])))]
pub struct Flags {
    /// Scan the servers of a gateway file or of a client's configuration
    #[arg(short = 'c', long = "config", value_name = "FILE")]
    file: Option<PathBuf>,
    /// Scan only this one of the file's servers
    #[arg(long, value_name = "NAME", conflicts_with_all = ["command", "url", "tools"])]
    server: Option<String>,
    /// Scan a saved answer to tools/list
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// Scan the HTTP server at this URL
    #[arg(long = "upstream", value_name = "URL")]
    url: Option<String>,
    /// A header to send to it; may be repeated
    #[arg(long = "header", value_name = "\"K: V\"", conflicts_with_all = ["command", "file", "tools"])]
    headers: Vec<String>,
    /// A PEM file of certificates to trust for it, besides the system's
    #[arg(long, value_name = "FILE", conflicts_with_all = ["command", "file", "tools"])]
    ca: Option<PathBuf>,
    /// The server's name, in the report and for its login
    #[arg(long, value_parser = config::parse_server_name, conflicts_with = "file")]
    name: Option<String>,
    /// How long a server has to start and list its tools
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = config::parse_duration)]
    timeout: Duration,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as a web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a policy for the server
    #[arg(short = 'o', long = "output", value_name = "POLICY")]
    policy: Option<PathBuf>,
    /// Deny destructive and financial tools, instead of asking for approval
    #[arg(long, requires = "policy")]
    strict: bool,
    /// Replace the files of -o and --html if they exist
    #[arg(long, requires = "outputs")]
    force: bool,
    /// Exit with status 3 if a tool's risk or severity reaches low, medium, high or critical
    #[arg(long, value_name = "RISK", value_parser = parse_level)]
    fail_on: Option<Level>,
    /// The command that starts a stdio server
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    state: flags::State,
}

fn parse_level(text: &str) -> Result<Level, &'static str> {
    Level::parse(&text.to_ascii_lowercase()).ok_or("write low, medium, high or critical")
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    let targets = targets(&flags)?;
    check_outputs(&flags, &targets)?;
    let listed = list_all(&flags, &targets).await?;
    let report = Report::new(&targets, &listed);
    let failed = report.servers.iter().filter(|server| server.error.is_some()).count();

    if let Some(path) = &flags.html {
        save(path, html::render(&report).as_bytes(), flags.force || is_report(path))?;
        eprintln!("Wrote the report to {}.", line(path.display()));
    }
    let policy = flags.policy.as_ref().filter(|_| failed == 0);
    if let Some(path) = policy {
        let ready_policies = ReadyPolicies::built_in()?;
        let review = Review::of(&ready_policies, &listed[0])?;
        let (target, tools) = (&targets[0], &report.tools);
        let text = scan::policy::write(target, &listed[0], tools, review.as_ref(), flags.strict);
        save(path, text.as_bytes(), flags.force)?;
        if let Some(Review { entry: Entry { name, .. }, .. }) = review {
            eprintln!("The policy starts from the reviewed one: wicket lookup {name} --policy");
        }
    }
    let printed = if flags.json {
        output::json_line(&report)?
    } else {
        let colour = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let advice = policy.map(|path| format!("\n\n{}", how_to_serve(&flags, &targets[0], path)));
        terminal::render(&report, colour) + &advice.unwrap_or_default()
    };
    // The exit status must hold even if the reader leaves early.
    match writeln!(std::io::stdout(), "{printed}") {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => {}
        written => written?,
    }
    if let Some(path) = policy.filter(|_| flags.json) {
        eprintln!("{}", how_to_serve(&flags, &targets[0], path));
    }

    let unwritten = if flags.policy.is_some() { ", so no policy was written" } else { "" };
    ensure!(failed == 0, "{failed} of {} servers could not be scanned{unwritten}", targets.len());
    let Some(limit) = flags.fail_on else { return Ok(ExitCode::SUCCESS) };
    let risky = report.tools.iter().filter(|tool| scan::level(tool) >= limit).count();
    if risky == 0 {
        return Ok(ExitCode::SUCCESS);
    }
    eprintln!("--fail-on: {} at or above {}", count_of_tools(risky), limit.into_str());
    Ok(ExitCode::from(RISK_FOUND))
}

fn targets(flags: &Flags) -> anyhow::Result<Vec<Target>> {
    if let Some(file) = &flags.file {
        let input::Found { mut targets, disabled } = input::from_file(file)?;
        disabled.iter().for_each(|name| eprintln!("{}: disabled, so left out", line(name)));
        if let Some(name) = &flags.server {
            let known = names(&targets);
            targets.retain(|target| target.name == *name);
            ensure!(!targets.is_empty(), "there is no server {}; the file has {known}", line(name));
        }
        return Ok(targets);
    }
    if let Some(file) = &flags.tools {
        return Ok(vec![Target::from_saved(file, flags.name.clone())?]);
    }
    let upstream = match &flags.url {
        Some(url) => {
            UpstreamConfig::Http(flags::http_server(url, &flags.headers, flags.ca.as_deref())?)
        }
        None => UpstreamConfig::Stdio(StdioConfig::of(flags.command.clone())),
    };
    Ok(vec![Target::from_flags(upstream, flags.name.clone())])
}

fn names(targets: &[Target]) -> String {
    line(targets.iter().map(|target| &*target.name).collect::<Vec<_>>().join(", "))
}

/// Comes before any server is started.
fn check_outputs(flags: &Flags, targets: &[Target]) -> anyhow::Result<()> {
    if let Some(path) = &flags.policy {
        ensure!(
            targets.len() == 1,
            "a policy is for one server: add --server with one of {}",
            names(targets)
        );
        ensure!(
            flags.force || path.symlink_metadata().is_err(),
            "{path:?} exists: add --force to replace it"
        );
        ensure!(
            flags.html.as_deref().map(absolute).transpose()? != Some(absolute(path)?),
            "-o and --html name the same file"
        );
    }
    let input = flags.file.iter().chain(&flags.tools).find_map(|path| path.canonicalize().ok());
    for path in flags.policy.iter().chain(&flags.html) {
        ensure!(folder_of(path).is_dir(), "cannot write {path:?}: its folder does not exist");
        ensure!(!path.exists() || path.is_file(), "cannot write {path:?}: it is not a file");
        ensure!(
            input.is_none() || path.canonicalize().ok() != input,
            "{path:?} is the file being scanned"
        );
    }
    if let Some(path) = &flags.html {
        ensure!(
            flags.force || path.symlink_metadata().is_err() || is_report(path),
            "{path:?} exists and is not a report: add --force to replace it"
        );
    }
    Ok(())
}

/// Whether the file starts as a page of `--html` does.
fn is_report(path: &Path) -> bool {
    let mut head = Vec::new();
    let is_read = path.is_file()
        && File::open(path).and_then(|file| file.take(1024).read_to_end(&mut head)).is_ok();
    let head = String::from_utf8_lossy(&head);
    is_read && head.starts_with("<!doctype html>") && head.contains("<title>Wicket scan</title>")
}

async fn list_all(flags: &Flags, targets: &[Target]) -> anyhow::Result<Vec<Listed>> {
    let is_remote = |it: &Target| matches!(it.reach, Reach::Live(UpstreamConfig::Http(_)));
    let logins = targets.iter().any(is_remote).then(|| flags.state.open()).transpose()?;
    for target in targets.iter().filter(|target| matches!(target.reach, Reach::Live(_))) {
        let verb = if is_remote(target) { "connecting to" } else { "starting" };
        eprintln!("{}: {verb} {}", line(&target.name), visible(&target.source()));
    }
    let listing =
        stream::iter(targets).map(|target| scan::list(target, logins.as_ref(), flags.timeout));
    let listing = listing.buffered(SERVERS_AT_ONCE).inspect_ok(|Listed { server, tools }| {
        let name = line(&server.name);
        let Some(problem) = &server.error else {
            return eprintln!("{name}: listed {}", count_of_tools(tools.len()));
        };
        eprintln!("{name}: {}", line(&problem.message));
        // The report for a terminal has these too.
        if flags.json || !std::io::stdout().is_terminal() {
            problem.stderr.iter().for_each(|said| eprintln!("{name} | {}", line(said)));
        }
    });
    Ok(listing.try_collect().await?)
}

fn how_to_serve(flags: &Flags, target: &Target, policy: &Path) -> String {
    let text = |path: &Path| path.display().to_string();
    let gateway_file = flags.file.as_deref().filter(|_| target.in_gateway_file);
    let mut words =
        vec!["wicket".into(), "serve".into(), "-c".into(), text(gateway_file.unwrap_or(policy))];
    let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
    let mut notes = vec![format!("Wrote the policy to {}.", text(policy))];
    add("--plugin", "schema".into());
    add("--plugin", "flow".into());
    flags.name.iter().for_each(|name| add("--name", name.clone()));
    match &target.reach {
        _ if target.in_gateway_file => {
            notes.push(format!("Name it as the `policy` of {} in the gateway file.", target.name));
        }
        Reach::Live(UpstreamConfig::Http(http)) => {
            add("--upstream", target.secrets.mask(&http.url.to_string()));
            http.headers.keys().for_each(|name| add("--header", format!("{name}: [redacted]")));
            flags.ca.iter().for_each(|ca| add("--ca", text(ca)));
        }
        Reach::Live(UpstreamConfig::Stdio(stdio)) => {
            if let Some(folder) = &stdio.cwd {
                notes.push(format!("The server was started in {}.", text(folder)));
            }
            notes.extend(stdio.env.iter().map(|(name, _)| format!("Set {name} for it.")));
            words.push("--".into());
            words.extend(stdio.command.iter().map(|word| target.secrets.mask(word)));
        }
        Reach::Saved { .. } | Reach::Unusable(_) => {
            notes.push("COMMAND stands for the server's; or give --upstream URL.".into());
            add("--", "COMMAND".into());
        }
    }
    let command = visible(&command_line(words));
    if command.contains("[redacted]") {
        notes.push("Put back each value that is [redacted].".into());
    }
    let notes: Vec<_> = notes.iter().map(line).collect();
    format!("{}\nTo serve it:\n\n  {command}", notes.join("\n"))
}
