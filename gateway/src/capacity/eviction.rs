//! Which sessions or processes make room at their cap, since many clients never end their sessions.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use wicket_base::shares::{Account, has_room};

/// What has been unused for this long is taken to be abandoned.
const ABANDONED_AFTER: Duration = Duration::from_secs(60);

/// `open` has the owner of each, and how long it has been unused. Gives the indexes of as few as make
/// room for one more of `account`, or none if that cannot be done. Its own go first, then those of
/// whoever has most. Nobody loses one to a caller that has more.
pub fn choose(open: &[(Account, Duration)], account: Account, limit: usize) -> Vec<usize> {
    let mut held = BTreeMap::<Account, usize>::from([(account, 0)]);
    open.iter().for_each(|(owner, _)| *held.entry(*owner).or_default() += 1);
    let mut own = held[&account];
    let may_go = |index: &usize| open[*index].1 >= ABANDONED_AFTER && held[&open[*index].0] >= own;
    let mut unused: Vec<_> = (0..open.len()).filter(may_go).collect();
    unused.sort_by_key(|&index| {
        let (owner, idle) = open[index];
        Reverse((owner == account, held[&owner], idle))
    });
    for (count, &index) in unused.iter().enumerate() {
        own -= usize::from(open[index].0 == account);
        if has_room(limit, open.len() - count - 1, own, 1) {
            return unused[..=count].to_vec();
        }
    }
    Vec::new()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of `open` is an owner and its minutes without use.
    fn chosen(open: &[(&str, u64)], asker: &str, limit: usize) -> Vec<usize> {
        let one = |&(owner, idle): &(&str, u64)| (Account::of(owner), Duration::from_mins(idle));
        choose(&open.iter().map(one).collect::<Vec<_>>(), Account::of(asker), limit)
    }

    #[test]
    fn a_callers_own_go_first_and_the_longest_unused_of_them() {
        assert_eq!(chosen(&[("a", 9), ("b", 2), ("a", 8), ("b", 3)], "b", 4), [3]);
    }

    #[test]
    fn nobody_loses_one_to_a_caller_that_has_more() {
        assert_eq!(chosen(&[("a", 0), ("a", 0), ("a", 0), ("b", 9)], "a", 4), [0; 0]);
        assert_eq!(chosen(&[("b", 9), ("a", 2), ("a", 3), ("a", 0), ("b", 0)], "c", 4), [2]);
    }

    #[test]
    fn none_goes_in_vain() {
        assert_eq!(chosen(&[("a", 0), ("a", 0), ("a", 0), ("a", 5), ("b", 0)], "a", 4), [0; 0]);
    }
}
