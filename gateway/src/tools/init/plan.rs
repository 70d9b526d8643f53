//! Scans the servers, and works out what is to be done about each. Nothing is changed here.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use wicket_base::digest::sha256;
use wicket_base::text::{line, visible};
use wicket_store::Store;

use super::{GatewayFile, Launcher, Record, needs, rewrite};
use crate::config::ready_policies::ReadyPolicies;
use crate::config::{self, SandboxConfig, UpstreamConfig};
use crate::tools::clients::{ClientFile, Entry};
use crate::tools::scan::input::{Reach, Target};
use crate::tools::scan::policy::{self, Review};
use crate::tools::scan::{self, Report};

const SERVERS_AT_ONCE: usize = 4;

/// Leaves room for a number within the 32 characters of a server's name.
const MAX_STEM_CHARS: usize = 28;

/// Parts of the names of variables that hold credentials.
const SECRETS: &[&str] = &["AUTH", "COOKIE", "CRED", "KEY", "PASS", "PWD", "SECRET", "TOKEN"];

pub struct Step {
    pub file: PathBuf,
    pub entry: Entry,
    pub verdict: Verdict,
}

pub enum Verdict {
    Protect(Protection),
    AlreadyProtected,
    Disabled,
    /// And why.
    Leave(String),
}

pub struct Protection {
    /// Its name in the gateway file. Pins and counters belong to it, so no other server shares it.
    pub server: String,
    pub tools: usize,
    /// The ready policy that it extends.
    pub ready: Option<&'static str>,
    /// A policy of its own, if it needs one.
    pub policy: Option<String>,
    /// One in which it was seen to start.
    pub sandbox: Option<SandboxConfig>,
}

struct Scanner<'a> {
    ready_policies: ReadyPolicies,
    /// For the logins of HTTP servers.
    store: Option<&'a Store>,
    timeout: Duration,
}

pub async fn plan(
    files: &[ClientFile],
    (gateway, launcher): (&GatewayFile, &Launcher),
    record: &mut Record,
    store: Option<&Store>,
    timeout: Duration,
) -> anyhow::Result<Vec<Step>> {
    let scanner = Scanner { ready_policies: ReadyPolicies::built_in()?, store, timeout };
    let mut taken: HashSet<_> = gateway.servers().chain(record.servers.values().cloned()).collect();
    let mut named = Vec::new();
    for (file, entry) in
        files.iter().flat_map(|file| file.entries().into_iter().map(move |it| (file, it)))
    {
        let target = Target::of_entry(&entry);
        let found = match &target.reach {
            _ if rewrite::is_from_init(&entry) && super::is_stale(&file.path, &entry, record) => {
                Err(Verdict::Leave(
                    "it starts a Wicket that is no longer set up; see `wicket doctor`".into(),
                ))
            }
            _ if entry.is_behind_wicket() => Err(Verdict::AlreadyProtected),
            _ if entry.is_disabled => Err(Verdict::Disabled),
            Reach::Live(upstream) => {
                let known = record.servers.entry(identity(&entry, upstream));
                let server = known.or_insert_with(|| free_name(&entry.name, &mut taken)).clone();
                match rewrite::put_behind(&mut file.content.clone(), &entry, &server, launcher) {
                    Ok(_) => Ok(Target { login_name: server, ..target }),
                    Err(error) => Err(Verdict::Leave(error.to_string())),
                }
            }
            Reach::Unusable(why) => Err(Verdict::Leave(why.clone())),
            Reach::Saved { .. } => Err(Verdict::Disabled),
        };
        named.push((file.path.clone(), entry, found));
    }
    let step = async |(file, entry, found)| {
        let verdict = match found {
            Ok(target) => scanner.judge(&entry, target).await?,
            Err(verdict) => verdict,
        };
        anyhow::Ok(Step { file, entry, verdict })
    };
    stream::iter(named).map(step).buffered(SERVERS_AT_ONCE).try_collect().await
}

/// The same for one server that several clients start in the same way.
fn identity(entry: &Entry, upstream: &UpstreamConfig) -> String {
    // A new token makes no new server, but another setting may bring other tools or paths.
    let is_setting = |(name, value): &&(String, String)| {
        let name = name.to_uppercase();
        let is_secret = value.contains('@') || SECRETS.iter().any(|it| name.contains(it));
        value.starts_with('/') || !is_secret
    };
    let variables: Vec<_> = match upstream {
        UpstreamConfig::Stdio(stdio) => stdio.env.iter().filter(is_setting).collect(),
        UpstreamConfig::Http(_) => Vec::new(),
    };
    let all =
        format!("{:?}", (&entry.name, &entry.project, config::default_name(upstream), variables));
    hex::encode(&sha256(all)[..6])
}

fn free_name(wanted: &str, taken: &mut HashSet<String>) -> String {
    let words =
        wanted.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let stem = match config::parse_server_name(wanted) {
        Ok(name) => name,
        Err(_) => words.collect::<Vec<_>>().join("-"),
    };
    let stem = format!("{:.MAX_STEM_CHARS$}", if stem.is_empty() { "server" } else { &stem });
    let stem = stem.trim_end_matches('_');
    // Each may get a file of its name, and a Mac takes `Git` and `git` for one.
    let is_free = |name: &String| !taken.iter().any(|other| other.eq_ignore_ascii_case(name));
    let mut names =
        std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}-{number}")));
    let name = names.find(is_free).unwrap_or_default();
    taken.insert(name.clone());
    name
}

impl Scanner<'_> {
    async fn judge(&self, entry: &Entry, mut target: Target) -> anyhow::Result<Verdict> {
        eprintln!("Scanning {}: {}", line(&entry.name), visible(&target.source()));
        let listed = scan::list(&target, self.store, self.timeout).await?;
        let server = target.login_name.clone();
        if let Some(problem) = &listed.server.error {
            let said =
                problem.stderr.last().map(|it| format!("; it said: {it}")).unwrap_or_default();
            return Ok(Verdict::Leave(format!("its scan failed: {}{said}", problem.message)));
        }
        let report = Report::new(std::slice::from_ref(&target), std::slice::from_ref(&listed));
        let review = Review::of(&self.ready_policies, &listed)?;
        let policy = match &review {
            Some(review) => policy::extension(&target, &listed, &report.tools, review),
            None => Some(policy::write(&target, &listed, &report.tools, None, false)),
        };
        let ready = review.map(|review| review.entry.name);
        let mut sandbox = None;
        if let (Some(ready), Reach::Live(UpstreamConfig::Stdio(stdio))) = (ready, &mut target.reach)
            && let Some(needs) = needs::sandbox(ready, entry, stdio)
        {
            stdio.sandbox = Some(needs.clone());
            match scan::list(&target, None, self.timeout).await?.server.error {
                None => sandbox = Some(needs),
                Some(problem) => {
                    eprintln!("No sandbox for {}: {}", line(&entry.name), line(problem.message))
                }
            }
        }
        Ok(Verdict::Protect(Protection {
            server,
            tools: listed.tools.len(),
            ready,
            policy,
            sandbox,
        }))
    }
}
