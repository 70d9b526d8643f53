//! The lines in which two texts differ.

/// The table has a cell for each pair of lines: 8 MiB. Past it, all lines count as changed.
const MAX_CELLS: usize = 2 << 20;
/// Enough to show which property a changed line belongs to.
const CONTEXT_LINES: usize = 3;

/// Each line starts with `-`, `+` or a space. `…` stands for unchanged lines that are left out.
pub fn between(old: &str, new: &str) -> Vec<String> {
    let marked = mark(&old.lines().collect::<Vec<_>>(), &new.lines().collect::<Vec<_>>());
    let mut shown: Vec<String> = Vec::new();
    for (index, (sign, line)) in marked.iter().enumerate() {
        let end = marked.len().min(index + CONTEXT_LINES + 1);
        if marked[index.saturating_sub(CONTEXT_LINES)..end].iter().any(|(sign, _)| *sign != ' ') {
            shown.push(format!("{sign} {line}"));
        } else if shown.last().is_none_or(|last| last != "…") {
            shown.push("…".into());
        }
    }
    shown
}

fn mark<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<(char, &'a str)> {
    let width = new.len() + 1;
    if (old.len() + 1).saturating_mul(width) > MAX_CELLS {
        let removed = old.iter().map(|line| ('-', *line));
        return removed.chain(new.iter().map(|line| ('+', *line))).collect();
    }
    // How many lines `old[i..]` and `new[j..]` can have in common.
    let mut common = vec![0_u32; (old.len() + 1) * width];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            let at = i * width + j;
            common[at] = if old[i] == new[j] {
                common[at + width + 1] + 1
            } else {
                common[at + width].max(common[at + 1])
            };
        }
    }
    let (mut i, mut j, mut marked) = (0, 0, Vec::new());
    while i < old.len() || j < new.len() {
        let at = i * width + j;
        if old.get(i) == new.get(j) {
            marked.push((' ', old[i]));
            (i, j) = (i + 1, j + 1);
        } else if j == new.len() || (i < old.len() && common[at + width] >= common[at + 1]) {
            marked.push(('-', old[i]));
            i += 1;
        } else {
            marked.push(('+', new[j]));
            j += 1;
        }
    }
    marked
}
