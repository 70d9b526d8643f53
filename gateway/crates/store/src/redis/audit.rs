//! Searches and counts the audit stream.

use std::collections::{BTreeSet, HashSet};

use async_trait::async_trait;
use redis::ToRedisArgs;
use serde_json::json;

use super::Redis;
use super::rows::{self, Found, Who, Why};
use super::script::{Blank, LOG, RECORDS};
use crate::StoreError;
use crate::audit::chart::{Axis, code};
use crate::audit::page::{MAX_PAGE_BYTES, MAX_PAGE_ENTRIES};
use crate::audit::summary::Counting;
use crate::audit::{Chart, Entry, Event, Filter, Page, Seek, Summary};
use crate::backend::AuditLog;
use crate::text::bounded;

/// About how many rows one summary reads, in steps between which calls go on.
const MAX_SUMMARY_EFFORT: i64 = 50_000;

/// The calls in one span of time that have the same outcome, server, grant and cause.
pub struct Group {
    pub bucket: usize,
    pub outcome: String,
    pub who: Who,
    pub why: Option<Why>,
    pub calls: u64,
    pub latest: i64,
}

#[async_trait]
impl AuditLog for Redis {
    async fn note(&self, event: Event) -> Result<(), StoreError> {
        self.scripts.run(&RECORDS, "note", rows::event(&event)).await
    }

    async fn search_audit(
        &self,
        filter: Filter,
        seek: Seek,
        limit: usize,
    ) -> Result<Page, StoreError> {
        let limit = limit.clamp(1, MAX_PAGE_ENTRIES);
        let (first, mut last, backwards) = match seek {
            Seek::After(id) => (id.saturating_add(1), i64::MAX, false),
            Seek::Before(id) => (0, id.saturating_sub(1), true),
        };
        let mut first = first.max(filter.after.unwrap_or(0).saturating_add(1));
        let (wanted, mut entries, mut bytes) = (wanted(&filter), Vec::new(), 0);
        let mut newest = None;
        loop {
            let span = (first, last, backwards, limit - entries.len(), filter.is_for_events());
            let (next, newest_now, found): (Option<i64>, i64, Vec<Found>) =
                self.scripts.run(&LOG, "search", (span, &wanted)).await?;
            // The search covers the log as it was when it began.
            let newest = *newest.get_or_insert(newest_now);
            last = last.min(newest);
            for found in found {
                let entry = rows::entry(found)?;
                if !matches(&filter, &entry) {
                    continue;
                }
                let next = if backwards { Seek::Before(entry.id) } else { Seek::After(entry.id) };
                bytes += entry.weight();
                entries.push(entry);
                if entries.len() >= limit || bytes >= MAX_PAGE_BYTES {
                    return Ok(Page { entries, next: Some(next), newest });
                }
            }
            match next {
                Some(id) if backwards => last = id,
                Some(id) => first = id,
                None => return Ok(Page { entries, next: None, newest }),
            }
        }
    }

    async fn audit_entry(&self, id: i64) -> Result<Option<Entry>, StoreError> {
        let mut page =
            self.search_audit(Filter::default(), Seek::After(id.saturating_sub(1)), 1).await?;
        Ok(page.entries.pop().filter(|entry| entry.id == id))
    }

    async fn chart_audit(
        &self,
        since: u64,
        server: Option<&str>,
        grant: Option<&str>,
    ) -> Result<Chart, StoreError> {
        let mut axis = Axis::new(i64::try_from(since).unwrap_or(i64::MAX), self.now().await?);
        self.count_calls(axis.since, axis.start, axis.width, |group| {
            if is(server, &group.who.0)
                && is(grant, &group.who.1)
                && let Some(code) = code(group.outcome.as_bytes())
                && let Some(counts) = axis.buckets.get_mut(group.bucket)
            {
                counts[code] += group.calls;
            }
        })
        .await?;
        Ok(axis.into_chart())
    }

    async fn summarise_audit(&self, filter: Filter) -> Result<Summary, StoreError> {
        /// A time in the bucket, whether they are calls, their status, their approval and their number.
        type Rows = (i64, bool, String, String, u64);
        let (mut counting, wanted) = (Counting::new(&filter, self.now().await?), wanted(&filter));
        let (mut last, mut effort) = (i64::MAX, 0);
        loop {
            let step = (last, counting.start, counting.width, filter.is_coarse());
            let (next, spent, reached, found): (Option<i64>, i64, i64, Vec<Rows>) =
                self.scripts.run(&LOG, "summarise", (step, &wanted)).await?;
            for (time, are_calls, status, approval, rows) in found {
                if are_calls {
                    let approval = Some(&*approval).filter(|id| !id.is_empty());
                    counting.add_calls(time, &status, approval, rows);
                } else {
                    counting.add_events(rows);
                }
            }
            effort += spent;
            match next {
                None => return Ok(counting.finish(None)),
                Some(_) if effort > MAX_SUMMARY_EFFORT => return Ok(counting.finish(Some(reached))),
                Some(id) => last = id,
            }
        }
    }

    async fn definition(&self, digest: &str) -> Result<Option<String>, StoreError> {
        self.scripts.run(&LOG, "definition", digest.to_ascii_lowercase()).await
    }

    async fn first_definitions(&self) -> Result<Vec<(String, String, String)>, StoreError> {
        let (mut seen, mut firsts) = (HashSet::new(), BTreeSet::new());
        let (mut next, mut end) = (Some(Seek::OLDEST), None);
        while let Some(seek) = next {
            let page = self.search_audit(Filter::default(), seek, MAX_PAGE_ENTRIES).await?;
            let end = *end.get_or_insert(page.newest);
            next = page.next.filter(|next| matches!(next, Seek::After(id) if *id < end));
            for Entry { server, kind, name, definition_digest, .. } in page.entries {
                if let Some((server, digest)) = server.zip(definition_digest)
                    && seen.insert((server.clone(), kind.clone(), name))
                {
                    firsts.insert((server, kind, digest));
                }
            }
        }
        let mut definitions = Vec::new();
        for (server, kind, digest) in firsts {
            definitions.extend(self.definition(&digest).await?.map(|text| (server, kind, text)));
        }
        Ok(definitions)
    }
}

impl Redis {
    /// Hands over the calls from `since` on, in buckets of `width` from `start`. A group may come in parts.
    pub async fn count_calls(
        &self,
        since: i64,
        start: i64,
        width: i64,
        mut add: impl FnMut(Group),
    ) -> Result<(), StoreError> {
        type Sum = (usize, String, u64, i64);
        let mut next = Some(0);
        while let Some(id) = next {
            let step: (Option<i64>, Vec<Sum>) =
                self.scripts.run(&LOG, "count", (id, since, start, width)).await?;
            next = step.0;
            for (bucket, group, calls, latest) in step.1 {
                let (outcome, who, why) = serde_json::from_str(&group)?;
                add(Group { bucket, outcome, who, why, calls, latest });
            }
        }
        Ok(())
    }
}

/// As `next_filter()` reads it.
fn wanted(filter: &Filter) -> impl ToRedisArgs + Send + Sync + use<> {
    let status = Blank(filter.status.clone());
    (Blank(filter.since), Blank(filter.until), filter.shadow, status, needles(filter))
}

/// Fields, each followed by text that it has in just the rows that match. For `outcome` and
/// `approval` that is the whole field.
fn needles(filter: &Filter) -> Vec<String> {
    let quoted =
        |text: &Option<String>| text.as_deref().map(|text| json!(bounded(text)).to_string());
    let member = |name: &str, text| quoted(text).map(|json| format!("\"{name}\":{json}"));
    let needles = [
        ("outcome", filter.outcome.clone()),
        ("approval", filter.approval.as_deref().map(|id| bounded(id).into_owned())),
        ("who", quoted(&filter.server).map(|json| format!("[{json},"))),
        ("who", quoted(&filter.grant).map(|json| format!(",{json}]"))),
        ("cause", quoted(&filter.rule).map(|json| format!(",{json},"))),
        ("about", member("session", &filter.session)),
        ("about", member("name", &filter.name)),
        ("about", member("kind", &filter.kind)),
    ];
    needles
        .into_iter()
        .filter_map(|(field, text)| Some([field.to_owned(), text?]))
        .flatten()
        .collect()
}

/// The script has seen to the times and ids.
fn matches(filter: &Filter, entry: &Entry) -> bool {
    let optional = [
        (&filter.session, &entry.session),
        (&filter.approval, &entry.approval),
        (&filter.rule, &entry.rule),
        (&filter.grant, &entry.grant),
        (&filter.server, &entry.server),
    ];
    let always = [
        (&filter.name, &entry.name),
        (&filter.outcome, &entry.outcome),
        (&filter.kind, &entry.kind),
    ];
    let objects = || entry.verdicts.iter().any(|it| it.mode == "shadow" && it.verdict != "allow");
    optional.into_iter().all(|(wanted, found)| is(wanted.as_deref(), found))
        && always
            .into_iter()
            .all(|(wanted, found)| wanted.as_deref().is_none_or(|it| bounded(it) == found.as_str()))
        && filter.status.as_deref().is_none_or(|status| status == entry.status())
        && (!filter.shadow || objects())
}

fn is(wanted: Option<&str>, found: &Option<String>) -> bool {
    wanted.is_none_or(|wanted| found.as_deref() == Some(&*bounded(wanted)))
}
