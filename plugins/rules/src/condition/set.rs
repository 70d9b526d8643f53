//! Claims that are sets. An issuer may write one as a list, or as words in a string.

use wicket_sdk::fold_case;

use super::{Answer, Path, Root, Step};

/// Words that name a set without being plural.
const SETS: &[&str] =
    &["group", "role", "scope", "scp", "permission", "entitlement", "team", "aud", "amr", "acr"];
const MEMBERSHIPS: &[&str] = &["member", "memberof", "membership"];

/// Whether the path leads to a claim named like `scope`, `cognito:groups` or `realm_access.roles`.
pub fn is_set(path: &Path) -> bool {
    let Root::Claim(claim) = &path.root else { return false };
    let mut keys = path.steps.iter().rev().filter_map(|step| match step {
        Step::Key(key) if key.parse::<usize>().is_err() => Some(key),
        _ => None,
    });
    // A claim of the issuer's own is often named by a URL.
    let name = keys.next().unwrap_or(claim).rsplit(['/', ':']).next().unwrap_or_default();
    let name = fold_case(name);
    let is_plural = name.ends_with('s') && !name.ends_with("ss") && !name.ends_with("us");
    is_plural
        || SETS.iter().chain(MEMBERSHIPS).any(|set| name.ends_with(set))
        || name.split(['_', '-', '.']).any(|word| SETS.contains(&word.trim_end_matches('s')))
}

/// A part of a word admits nobody, and still triggers a denial.
pub fn has(set: &str, member: &str) -> Answer {
    let after_separators = set.match_indices(separates).map(|(at, found)| at + found.len());
    let is_whole = std::iter::once(0).chain(after_separators).any(|start| {
        set[start..]
            .strip_prefix(member)
            .is_some_and(|rest| rest.chars().next().is_none_or(separates))
    });
    Answer::agreed(is_whole, set.contains(member))
}

/// A part of a longer name is no member. One between quotes, brackets or the like may be.
pub fn has_whole(set: &str, member: &str) -> Answer {
    let ends_name =
        |next: Option<char>| next.is_none_or(|it| !it.is_alphanumeric() && !"-_./:@".contains(it));
    let may_be_member = set.match_indices(member).any(|(at, _)| {
        ends_name(set[..at].chars().next_back())
            && ends_name(set[at + member.len()..].chars().next())
    });
    match has(set, member) {
        Answer::Doubtful if !may_be_member => Answer::No,
        answer => answer,
    }
}

pub fn members(set: &str) -> impl Iterator<Item = &str> {
    set.split(separates).filter(|word| !word.is_empty())
}

fn separates(letter: char) -> bool {
    letter == ',' || letter.is_whitespace()
}
