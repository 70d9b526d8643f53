//! Tells codes, long numbers and passwords from ordinary words.

use super::Hash;

/// As long as a one-time code. Postal codes, years and prices are shorter.
const MIN_LENGTH: usize = 6;

const SECRET_NAMES: [&str; 8] =
    ["password", "passwd", "passphrase", "passcode", "secret", "pin", "cvv", "otp"];

pub fn is_value(word: &str) -> bool {
    word.len() >= MIN_LENGTH && word.is_ascii() && word.bytes().any(|it| it.is_ascii_digit())
}

/// A quick test that every word passes which ends in one of [`SECRET_NAMES`].
pub fn may_name_secret(word: &[u8]) -> bool {
    let [.., a, b, c] = word else { return false };
    let ending = [a | 0x20, b | 0x20, c | 0x20];
    matches!(&ending, b"ord" | b"swd" | b"ase" | b"ode" | b"ret" | b"pin" | b"cvv" | b"otp")
}

/// Whether `word` is given as a secret at the end of `before`, as in `PIN: 4711`.
pub fn is_named_secret(before: &[u8], word: &str) -> bool {
    let start = before.len().saturating_sub(24);
    let gap = before[start..].iter().rev().take_while(|it| !it.is_ascii_alphanumeric()).count();
    let (name, gap) = before[start..].split_at(before.len() - start - gap);
    let has_digit = word.bytes().any(|it| it.is_ascii_digit());
    let name = match name.strip_suffix(b" is") {
        Some(name) if has_digit => name,
        _ if gap.contains(&b':') || gap.contains(&b'=') => name,
        _ => return false,
    };
    let ends_with = |known: &str| {
        let at = name.len().saturating_sub(known.len());
        let is_whole =
            at == 0 || !name[at - 1].is_ascii_lowercase() || name[at].is_ascii_uppercase();
        name[at..].eq_ignore_ascii_case(known.as_bytes()) && is_whole
    };
    word.len() >= if has_digit { 3 } else { 8 } && SECRET_NAMES.into_iter().any(ends_with)
}

/// Whether `digits` are given as an account's number at the end of `before`.
pub fn is_named_account(before: &[u8], digits: &str) -> bool {
    let recent = &before[before.len().saturating_sub(20)..];
    let has =
        |name: &str| recent.windows(name.len()).any(|it| it.eq_ignore_ascii_case(name.as_bytes()));
    digits.len() >= 8 && (has("account") || has("acct"))
}

/// A code in parts, such as `AB-1234-XY`.
pub fn joined_code(chunk: &str) -> Option<Hash> {
    let count = |is: fn(&u8) -> bool| chunk.bytes().filter(is).count();
    let (digits, letters) = (count(u8::is_ascii_digit), count(u8::is_ascii_alphabetic));
    let joints = count(|byte| matches!(*byte, b'-' | b'_'));
    let is_code = digits >= 3 && letters > 0 && joints > 0 && digits + letters > MIN_LENGTH;
    (is_code && digits + letters + joints == chunk.len())
        .then(|| chunk.split(['-', '_']).fold(Hash::default(), Hash::and_text))
}

/// Groups of digits with one space, dash or dot between them, such as a card's number.
#[derive(Default)]
pub struct Number {
    pub hash: Hash,
    digits: usize,
    groups: usize,
    /// Among the first three groups.
    years: usize,
    short_groups: usize,
    is_decimal: bool,
}

impl Number {
    pub fn add(&mut self, group: &str, joint: u8) {
        self.hash = self.hash.and_text(group);
        self.digits += group.len();
        self.groups += 1;
        self.is_decimal = self.groups == 2 && joint == b'.';
        if self.groups <= 3 {
            self.years += usize::from(group.len() == 4 && matches!(&group[..2], "19" | "20"));
            self.short_groups += usize::from(group.len() <= 2);
        }
    }

    pub fn is_value(&self) -> bool {
        let is_date = self.years > 0 && self.years + self.short_groups == self.groups.min(3);
        self.groups > 1 && self.digits >= MIN_LENGTH && !is_date && !self.is_decimal
    }
}
