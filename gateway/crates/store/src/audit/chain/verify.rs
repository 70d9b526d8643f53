//! Holds the chain against itself and the given heads, and then the rows against the chain.
//!
//! It reads a page at a time, while gateways write and retention goes on.

use std::collections::BTreeMap;
use std::mem::{replace, take};
use std::time::Duration;

use serde::Serialize;

use super::link::Leaf;
use super::removals::Removals;
use super::seal::Tip;
use super::{Group, Head, Link, MAX_SPENT_ENTRIES, Removal, StoredRow};
use crate::{Moment, Store, StoreError};

/// Further ones are only counted.
const MAX_PROBLEMS: usize = 100;

/// How many rows before row 1 are counted.
const MAX_STRAYS: usize = 1000;

const LINKS_AT_ONCE: usize = 200;
const GROUPS_AT_ONCE: usize = 100;

/// How far ahead of this machine's clock the store's may be.
const CLOCK_SKEW: i64 = 300_000;

/// More than a row takes.
const MAX_ROW_BYTES: i64 = 4 << 20;

/// What is known from outside the store.
#[derive(Default)]
pub struct Expected {
    pub heads: Vec<Head>,
    /// No younger row may have gone, whatever retention says.
    pub kept_for: Option<Duration>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub ok: bool,
    pub head: Option<String>,
    /// Rows that are as they were sealed.
    pub verified: i64,
    /// Those of them whose ending is not sealed.
    pub unfinished: i64,
    pub unsealed: i64,
    /// Sealed rows that are no longer there.
    pub removed: i64,
    /// The time of the oldest link, if earlier ones have gone.
    pub since: Option<Moment>,
    /// The latest by age, and by size for each owner.
    pub removals: Vec<Removed>,
    /// The lowest limits under which rows were removed.
    pub lowest_max_age_seconds: Option<i64>,
    pub lowest_max_size: Option<i64>,
    pub problems: Vec<Problem>,
    pub more_problems: usize,
}

#[derive(Debug, Serialize)]
pub struct Removed {
    /// `max_age` or `max_size`.
    pub reason: &'static str,
    /// In seconds or bytes.
    pub limit: i64,
    pub grant: Option<String>,
    pub through: i64,
    pub time: Moment,
}

#[derive(Debug, Serialize)]
pub struct Problem {
    pub kind: &'static str,
    /// The first that it is about.
    pub row: Option<i64>,
    pub message: String,
}

struct Verifier<'a> {
    store: &'a Store,
    expected: Expected,
    now: i64,
    report: Report,
    /// The head of the last link that was read, and that link.
    head: Head,
    last: Link,
    /// Every id after this was written while the chain was kept.
    watched_after: i64,
    removals: Removals,
    /// Those whose leaves have yet to be read, the oldest last. Each comes with the id through
    /// which earlier links had sealed, so that it can only add the endings of those rows.
    groups: Vec<(Group, i64)>,
    /// Those whose leaves are lost, so that nothing can be said of their rows.
    blind: Vec<Group>,
    /// Of the ids that have yet to be looked at.
    leaves: BTreeMap<i64, Sealed>,
    /// The highest id that has been looked at.
    seen: i64,
    unsealed_bytes: i64,
    /// Sealed rows that are there, changed or not.
    present: i64,
    /// The first rows that differ from their leaves.
    changed: Vec<(StoredRow, Vec<Leaf>)>,
}

/// What the chain has of one row.
#[derive(Default)]
struct Sealed {
    owner: String,
    leaves: Vec<Leaf>,
    /// Whether any leaf came before a later row was sealed.
    is_in_order: bool,
}

impl Store {
    pub async fn verify_audit(&self, expected: Expected) -> Result<Report, StoreError> {
        let mut verifier = Verifier {
            store: self,
            expected,
            now: Moment::now().0,
            report: Report::default(),
            head: Head::default(),
            last: Link::default(),
            watched_after: i64::MAX,
            removals: Removals::default(),
            groups: Vec::new(),
            blind: Vec::new(),
            leaves: BTreeMap::new(),
            seen: 0,
            unsealed_bytes: 0,
            present: 0,
            changed: Vec::new(),
        };
        verifier.check_chain().await?;
        verifier.check_rows().await?;
        for id in self.stray_rows(MAX_STRAYS).await? {
            verifier.note("added", Some(id), format!("row {id} was added before the first row"));
        }
        Ok(verifier.into_report())
    }
}

impl Verifier<'_> {
    fn note(&mut self, kind: &'static str, row: Option<i64>, message: String) {
        if self.report.problems.len() < MAX_PROBLEMS {
            self.report.problems.push(Problem { kind, row, message });
        } else {
            self.report.more_problems += 1;
        }
    }

    async fn check_chain(&mut self) -> Result<(), StoreError> {
        let state = self.store.chain_state().await?;
        let tip = state.tip.as_deref().and_then(|json| serde_json::from_str::<Tip>(json).ok());
        let mut heads = take(&mut self.expected.heads);
        heads.extend(tip.as_ref().map(|tip| tip.head.clone()));
        let (mut first, mut entries, mut sealed) = (None, 0, 0);
        while let links = self.store.chain_links(self.head.number + 1, LINKS_AT_ONCE).await?
            && !links.is_empty()
        {
            for (number, text) in links {
                let kept_before = self.last.first_kept;
                self.follow(number, &text);
                let (oldest, ..) = *first.get_or_insert((number, self.last.time, self.last.newest));
                entries += self.last.entries();
                // A link that replaces old ones carries their groups on.
                let floor =
                    if oldest > 1 && self.last.first_kept > kept_before { 0 } else { sealed };
                self.groups.extend(self.last.groups.drain(..).map(|group| (group, floor)));
                sealed = self.last.through.max(sealed);
                for head in heads.extract_if(.., |it| it.number == number) {
                    if head != self.head {
                        let message = format!(
                            "the chain does not have the head {head}: it was rewritten at or \
                             before row {}",
                            self.last.through
                        );
                        self.note("head", None, message);
                    }
                }
            }
        }
        for head in heads {
            let message = if head.number > self.head.number {
                let through = self.last.through;
                format!("the chain ends before the head {head}: it was cut off after row {through}")
            } else {
                format!("the chain no longer has the link of the head {head}; give a later head")
            };
            self.note("head", None, message);
        }
        Removal::read_all(&state.removals).for_each(|removal| self.add_removal(removal));
        self.groups.sort_by_key(|(group, _)| std::cmp::Reverse(group.first));
        let Some((number, time, newest)) = first else { return Ok(()) };
        (self.report.head, self.watched_after) = (Some(self.head.to_string()), newest);
        // The first link may have been added since the state was read.
        if tip.is_none() && (state.tip.is_some() || self.store.chain_state().await?.tip.is_none()) {
            self.note("chain", None, "the record of the chain's end is missing or changed".into());
        }
        if number > 1 {
            self.report.since = Some(Moment(time));
            if number > self.last.first_kept || entries < MAX_SPENT_ENTRIES / 2 {
                self.note("chain", None, format!("the links before link {number} were removed"));
            } else if self.is_too_young(time) {
                let message = format!("the chain says nothing of rows before {}", Moment(time));
                self.note("too_young", None, message);
            }
        }
        Ok(())
    }

    /// Takes in the next link that is stored.
    fn follow(&mut self, number: i64, text: &str) {
        let before = replace(&mut self.head, Head::of(number, text));
        let Some(link) = serde_json::from_str::<Link>(text).ok().filter(|it| it.number == number)
        else {
            let row = self.last.through.saturating_add(1);
            return self.note(
                "chain",
                Some(row),
                format!("link {number}, from row {row}, was changed"),
            );
        };
        let through = self.last.through;
        if before.number > 0 && before.number + 1 < number {
            let message = format!("links were removed before link {number}, after row {through}");
            self.note("chain", Some(through.saturating_add(1)), message);
        } else if before.number > 0 && link.previous != before.hash {
            let message = format!(
                "link {number} does not follow the one before, which ends at row {through}: one of \
                 them was changed"
            );
            self.note("chain", Some(through), message);
        }
        link.removals.iter().for_each(|removal| self.add_removal(removal.clone()));
        self.last = link;
    }

    fn add_removal(&mut self, removal: Removal) {
        let (lowest, limit) = match removal.owner {
            Some(_) => (&mut self.report.lowest_max_size, removal.limit),
            None => (&mut self.report.lowest_max_age_seconds, removal.limit / 1000),
        };
        *lowest = Some(lowest.map_or(limit, |it| it.min(limit)));
        // A date in the future makes no row old.
        let time = removal.time.min(Moment::now().0 + CLOCK_SKEW);
        self.removals.add(Removal { time, ..removal });
    }

    /// Reads what retention has removed meanwhile. Removals move into links, so those come second.
    async fn catch_up(&mut self) -> Result<(), StoreError> {
        let waiting = self.store.chain_state().await?.removals;
        Removal::read_all(&waiting).for_each(|removal| self.add_removal(removal));
        while let links = self.store.chain_links(self.head.number + 1, LINKS_AT_ONCE).await?
            && !links.is_empty()
        {
            links.iter().for_each(|(number, text)| self.follow(*number, text));
        }
        Ok(())
    }

    async fn check_rows(&mut self) -> Result<(), StoreError> {
        let Link { through, rows: sealed, bytes, .. } = self.last;
        let (mut next, mut end) = (Some(0), None);
        while let Some(after) = next {
            let mut page = self.store.stored_rows(after).await?;
            let end = *end.get_or_insert(page.newest.max(through));
            next = page.next.filter(|id| *id < end);
            page.rows.retain(|row| row.id <= end);
            // By the removals that were known before the page was read.
            for row in &page.rows {
                if self.removals.explain(&row.owner, row.id, row.time) {
                    let message = format!(
                        "row {} is here, although retention is said to have removed it: that \
                         removal is not retention's",
                        row.id
                    );
                    self.note("retention", Some(row.id), message);
                }
            }
            let reach = next.unwrap_or(end);
            let leafless = self.read_leaves(reach).await?;
            self.catch_up().await?;
            leafless.into_iter().for_each(|group| self.check_leafless(group));
            for row in page.rows {
                self.check_absent(row.id.saturating_sub(1));
                self.check_row(row, through);
            }
            self.check_absent(reach);
        }
        self.report.removed = sealed.saturating_sub(self.present).max(0);
        let unknown = end.unwrap_or(0).saturating_sub(sealed).saturating_sub(self.report.unsealed);
        let at_most = unknown.max(0).saturating_mul(MAX_ROW_BYTES);
        self.check_size(at_most.saturating_add(bytes).saturating_add(self.unsealed_bytes));
        Ok(())
    }

    /// Of the groups that begin by the id `reach`. Gives those that have none.
    async fn read_leaves(&mut self, reach: i64) -> Result<Vec<Group>, StoreError> {
        let mut due =
            self.groups.split_off(self.groups.partition_point(|(it, _)| it.first > reach));
        due.reverse();
        let mut leafless = Vec::new();
        for groups in due.chunks(GROUPS_AT_ONCE) {
            let wanted = groups.iter().map(|(group, _)| group.clone()).collect();
            let mut found = self.store.chain_leaves(wanted).await?.into_iter();
            for (group, floor) in groups {
                let stored = found.next().unwrap_or_default();
                let Some(leaves) = stored.iter().find_map(|it| group.open(it)) else {
                    leafless.push(group.clone());
                    continue;
                };
                for leaf in leaves {
                    let new = || Sealed { owner: group.owner.clone(), ..Sealed::default() };
                    let known = self.leaves.entry(leaf.id).or_insert_with(new);
                    known.is_in_order |= leaf.id > *floor;
                    known.leaves.push(leaf);
                }
            }
        }
        Ok(leafless)
    }

    fn check_leafless(&mut self, group: Group) {
        let Group { first, last, .. } = group;
        if self.removals.explain(&group.owner, last, group.latest) {
            return self.check_age(last, group.latest);
        }
        let message = format!(
            "the digests of {} of {:?} were changed or removed, and not by retention",
            rows(first, last),
            group.owner
        );
        self.note("chain", Some(first), message);
        self.blind.push(group);
    }

    fn check_row(&mut self, row: StoredRow, sealed_through: i64) {
        let id = row.id;
        self.seen = self.seen.max(id);
        self.blind.retain(|group| group.last >= id);
        match self.leaves.remove(&id).filter(|it| it.is_in_order).map(|it| it.leaves) {
            Some(leaves) if leaves.iter().all(|leaf| leaf.fits(&row)) => {
                self.present += 1;
                self.report.verified += 1;
                self.report.unfinished += i64::from(leaves.iter().all(|leaf| leaf.is_pending));
            }
            Some(leaves) => {
                self.present += 1;
                if self.changed.len() < MAX_PROBLEMS {
                    self.changed.push((row, leaves));
                } else {
                    self.report.more_problems += 1;
                }
            }
            None if id > sealed_through => {
                self.report.unsealed += 1;
                self.unsealed_bytes += row.content.size;
            }
            // Retention has taken it and its leaf since the page was read.
            None if self.removals.explain(&row.owner, id, row.time) => {}
            None if self.blind.iter().any(|it| it.owner == row.owner && it.first <= id) => {}
            None => self.note("added", Some(id), format!("row {id} was added among sealed rows")),
        }
    }

    /// For the ids through `last` that have not been looked at, none of which has a row.
    fn check_absent(&mut self, last: i64) {
        while let Some(entry) = self.leaves.first_entry().filter(|it| *it.key() <= last) {
            let (id, Sealed { owner, leaves, .. }) = entry.remove_entry();
            self.check_unsealed_gap(id.saturating_sub(1));
            self.seen = self.seen.max(id);
            let time = leaves[0].time;
            if self.removals.explain(&owner, id, time) {
                self.check_age(id, time);
                continue;
            }
            let how = match self.removals.of(&owner).any(|it| id <= it.through) {
                true => "although it was too young for the retention on record",
                false => "and not by retention",
            };
            let message = format!("row {id}, of {}, was removed, {how}", Moment(time));
            self.note("removed", Some(id), message);
        }
        self.check_unsealed_gap(last);
    }

    /// Ids follow each other, so a row is missed even if it went before it was sealed.
    fn check_unsealed_gap(&mut self, last: i64) {
        if last <= self.seen {
            return;
        }
        let removed = self.removals.iter().map(|it| it.through).max().unwrap_or(0);
        let after = replace(&mut self.seen, last).max(removed).max(self.watched_after);
        if after < last {
            let message = format!("{} went missing, and not by retention", rows(after + 1, last));
            self.note("removed", Some(after + 1), message);
        }
    }

    fn is_too_young(&self, time: i64) -> bool {
        let age = u128::try_from(self.now.saturating_sub(time)).unwrap_or(0);
        self.expected.kept_for.is_some_and(|span| age < span.as_millis())
    }

    /// For a row that retention says it has removed.
    fn check_age(&mut self, id: i64, time: i64) {
        if self.is_too_young(time) {
            let message =
                format!("row {id}, of {}, was removed sooner than it was to be kept", Moment(time));
            self.note("too_young", Some(id), message);
        }
    }

    /// `written` is about the most bytes that the log can ever have held.
    fn check_size(&mut self, written: i64) {
        // The log's own estimate of a small row is a few times its stored bytes.
        let is_false = |it: &&Removal| it.owner.is_some() && it.limit / 16 > written;
        for Removal { through, limit, .. } in
            self.removals.iter().filter(is_false).cloned().collect::<Vec<_>>()
        {
            let message = format!(
                "rows through row {through} are said to have gone because the log was over {limit} \
                 bytes, which it never was"
            );
            self.note("retention", Some(through), message);
        }
    }

    fn into_report(mut self) -> Report {
        let changed = take(&mut self.changed);
        for (row, _) in &changed {
            let fits = |leaves: &[Leaf]| leaves.iter().all(|leaf| leaf.fits(row));
            let (kind, how) = match changed.iter().find(|(_, leaves)| fits(leaves)) {
                Some((other, _)) => ("reordered", format!("was sealed as row {}", other.id)),
                None => ("changed", "was changed".into()),
            };
            self.note(kind, Some(row.id), format!("row {} {how}", row.id));
        }
        let removals = self.removals.iter().map(|Removal { owner, through, time, limit }| {
            let (reason, limit) =
                if owner.is_some() { ("max_size", *limit) } else { ("max_age", limit / 1000) };
            Removed { reason, limit, grant: owner.clone(), through: *through, time: Moment(*time) }
        });
        let removals = removals.collect();
        self.report.problems.sort_by_key(|problem| problem.row);
        let ok = self.report.problems.is_empty();
        Report { ok, removals, ..self.report }
    }
}

fn rows(first: i64, last: i64) -> String {
    if first == last { format!("row {first}") } else { format!("rows {first} to {last}") }
}
