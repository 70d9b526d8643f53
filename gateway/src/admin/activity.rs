//! The audit log: searches, single entries and the chart.

use std::str::FromStr;

use serde::Serialize;
use wicket_base::text;
use wicket_protocol::Json;
use wicket_store::Moment;
use wicket_store::audit::{Entry, Filter, KINDS, OUTCOMES, Seek, Summary, parse_time};

use super::{Answer, ApiRequest, Problem};
use crate::runtime::outages::{self, Outage};

const DEFAULT_LIMIT: usize = 100;

/// More than anyone reads at once. `before` gives the rest.
const MAX_LIMIT: usize = 500;

/// The newest rows of outages that a summary adds up.
const MAX_OUTAGES: usize = 1000;

const DEFAULT_CHART_SINCE: &str = "1h";

const FILTERS: [&str; 12] = [
    "grant", "server", "tool", "outcome", "status", "session", "rule", "approval", "kind",
    "shadow", "since", "until",
];

#[derive(Serialize)]
struct Counted {
    #[serde(flatten)]
    summary: Summary,
    outages: Option<InOutages>,
}

/// The requests that failed while the store was away.
#[derive(Serialize)]
struct InOutages {
    requests: i64,
    first: Moment,
    latest: Moment,
    /// There were too many outages to read.
    more: bool,
}

#[derive(Serialize)]
struct Found {
    entries: Vec<Entry>,
    newest: i64,
    more: bool,
}

#[derive(Serialize)]
struct Detail {
    #[serde(flatten)]
    entry: Entry,
    arguments_text: Option<String>,
    given_arguments_text: Option<String>,
}

pub async fn list(request: &ApiRequest) -> Answer {
    request.only_queries(&[&FILTERS[..], &["before", "after", "limit"]].concat())?;
    let filter = Filter { after: number(request, "after", 0, i64::MAX)?, ..filter(request)? };
    let seek = number(request, "before", 0, i64::MAX)?.map_or(Seek::NEWEST, Seek::Before);
    let limit = number(request, "limit", 1, MAX_LIMIT)?.unwrap_or(DEFAULT_LIMIT);

    // One more than is shown tells whether there are more.
    let mut page = request.store().search_audit(filter, seek, limit + 1).await?;
    page.entries.truncate(limit);
    Ok(Json::of(&Found { entries: page.entries, newest: page.newest, more: page.next.is_some() }))
}

pub async fn show(request: &ApiRequest, id: &str) -> Answer {
    request.only_queries(&[])?;
    let missing = || Problem::not_found(format!("the audit log has no entry {}", text::line(id)));
    let store = request.store();
    let entry = store.audit_entry(id.parse().map_err(|_| missing())?).await?.ok_or_else(missing)?;
    let arguments_text = entry.arguments.as_ref().map(|json| Json::of(json).indented());
    let given_arguments_text = entry.given_arguments.as_ref().map(|json| Json::of(json).indented());
    Ok(Json::of(&Detail { entry, arguments_text, given_arguments_text }))
}

pub async fn chart(request: &ApiRequest) -> Answer {
    request.only_queries(&["since", "server", "grant"])?;
    let since = time("since", request.query("since").unwrap_or(DEFAULT_CHART_SINCE))?;
    let store = request.store();
    Ok(Json::of(&store.chart_audit(since, request.query("server"), request.query("grant")).await?))
}

pub async fn summary(request: &ApiRequest) -> Answer {
    request.only_queries(&FILTERS)?;
    let since = time("since", request.query("since").unwrap_or(DEFAULT_CHART_SINCE))?;
    let filter = Filter { since: Some(since), ..filter(request)? };
    let outages = in_outages(request, since, filter.until.unwrap_or(u64::MAX)).await?;
    let summary = request.store().summarise_audit(filter).await?;
    Ok(Json::of(&Counted { summary, outages }))
}

/// Adds up the outages that reach into a time: those on record, and those of this gateway that
/// are not yet.
async fn in_outages(
    request: &ApiRequest,
    since: u64,
    until: u64,
) -> Result<Option<InOutages>, Problem> {
    // Taken first, so that one which is written meanwhile is not missed.
    let mut found = request.console.gateway.outages.unwritten();
    // Without `until`, since a row is later than its outage. Both stores find failures quickly.
    let (kind, status) = (Some(outages::KIND.into()), Some("failed".into()));
    let rows = Filter { since: Some(since), kind, status, ..Filter::default() };
    let page = request.store().search_audit(rows, Seek::NEWEST, MAX_OUTAGES).await?;
    let read = |row: &Entry| serde_json::from_str::<Outage>(row.detail.as_ref()?).ok();
    found.extend(page.entries.iter().filter_map(read));
    found.retain(|it| it.latest.0.cast_unsigned() >= since && it.first.0.cast_unsigned() < until);
    found.sort_by(|one, other| one.id.cmp(&other.id));
    found.dedup_by(|one, other| one.id == other.id);

    let first = found.iter().map(|it| it.first).min();
    let latest = found.iter().map(|it| it.latest).max();
    let (requests, more) = (found.iter().map(|it| it.requests).sum(), page.next.is_some());
    Ok(first.zip(latest).map(|(first, latest)| InOutages { requests, first, latest, more }))
}

fn filter(request: &ApiRequest) -> Result<Filter, Problem> {
    let text = |name| request.query(name).map(String::from);
    Ok(Filter {
        since: request.query("since").map(|text| time("since", text)).transpose()?,
        until: request.query("until").map(|text| time("until", text)).transpose()?,
        after: None,
        session: text("session"),
        approval: text("approval"),
        rule: text("rule"),
        name: text("tool"),
        grant: text("grant"),
        server: text("server"),
        outcome: one_of(request, "outcome", &OUTCOMES)?,
        status: one_of(request, "status", &[&OUTCOMES[..], &["withheld", "interrupted"]].concat())?,
        kind: one_of(request, "kind", &KINDS)?,
        shadow: one_of(request, "shadow", &["true", "false"])?.is_some_and(|it| it == "true"),
    })
}

fn time(name: &str, text: &str) -> Result<u64, Problem> {
    parse_time(text).map_err(|error| Problem::bad_request(format!("{name}: {error}")))
}

fn number<T>(request: &ApiRequest, name: &str, min: T, max: T) -> Result<Option<T>, Problem>
where
    T: FromStr + PartialOrd + std::fmt::Display,
{
    let Some(text) = request.query(name) else { return Ok(None) };
    match text.parse() {
        Ok(number) if min <= number && number <= max => Ok(Some(number)),
        _ => Err(Problem::bad_request(format!("{name}: write a whole number from {min} to {max}"))),
    }
}

fn one_of(request: &ApiRequest, name: &str, values: &[&str]) -> Result<Option<String>, Problem> {
    match request.query(name) {
        Some(text) if !values.contains(&text) => {
            Err(Problem::bad_request(format!("{name}: write one of {}", values.join(", "))))
        }
        text => Ok(text.map(String::from)),
    }
}
