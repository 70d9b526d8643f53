//! The lines in which two texts differ.

use std::time::Duration;

use similar::TextDiff;

/// Enough to show which property a changed line belongs to.
const CONTEXT_LINES: usize = 3;
/// Past it, more lines count as changed than have to.
const MAX_TIME: Duration = Duration::from_secs(1);

/// Each line starts with `-`, `+` or a space. `…` stands for unchanged lines that are left out.
pub fn between(old: &str, new: &str) -> Vec<String> {
    let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
    let diff = TextDiff::configure().timeout(MAX_TIME).diff_slices(&old, &new);
    let (mut shown, mut reached) = (Vec::new(), 0);
    for part in diff.grouped_ops(CONTEXT_LINES).iter().flatten() {
        shown.extend((part.old_range().start > reached).then(|| "…".into()));
        shown.extend(diff.iter_changes(part).map(|it| format!("{} {}", it.tag(), it.value())));
        reached = reached.max(part.old_range().end);
    }
    shown.extend((reached < old.len()).then(|| "…".into()));
    shown
}
