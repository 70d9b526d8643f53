//! Personal data. Whatever has a checksum has to pass it.

use std::ops::Range;

use super::{is_word, run_end, run_start, starts_word, up_to};
use crate::finding::Rule;

#[derive(Clone, Copy, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Personal {
    Email,
    Phone,
    Card,
    Ssn,
    Iban,
}

impl Personal {
    pub fn name(self) -> &'static str {
        match self {
            Self::Email => "email",
            Self::Phone => "phone",
            Self::Card => "card",
            Self::Ssn => "ssn",
            Self::Iban => "iban",
        }
    }
}

pub fn find(text: &[u8], kinds: &[Personal], report: &mut impl FnMut(Range<usize>, Rule)) {
    let mut next = 0;
    let is_lead = |byte: &u8| matches!(byte, b'0'..=b'9' | b'@'..=b'Z' | b'+' | b'(');
    while let Some(skipped) = text[next..].iter().position(is_lead) {
        let at = next + skipped;
        next = at + 1;
        if text[at] != b'@' && !starts_word(text, at) {
            continue;
        }
        let rest = &text[at..];
        for &kind in kinds {
            let length = match (kind, text[at]) {
                (Personal::Email, b'@') => {
                    email(text, at).into_iter().for_each(|it| report(it, Rule::Personal(kind)));
                    None
                }
                (Personal::Phone, b'+') => international(rest),
                (Personal::Phone, b'(') => shaped(rest, &["(###) ###-####", "(###)###-####"]),
                (Personal::Phone, b'2'..=b'9') => shaped(rest, &["###-###-####", "###.###.####"]),
                (Personal::Ssn, b'0'..=b'8') => shaped(rest, &["###-##-####"]),
                // Not the digits after a decimal point.
                (Personal::Card, b'2'..=b'6') if !matches!(text[..at], [.., b'0'..=b'9', b'.']) => {
                    card(rest)
                }
                (Personal::Iban, b'A'..=b'Z') => iban(rest),
                _ => None,
            };
            if let Some(length) = length {
                report(at..at + length, Rule::Personal(kind));
            }
        }
    }
}

fn ends_word(text: &[u8], at: usize) -> bool {
    !text.get(at).is_some_and(u8::is_ascii_alphanumeric)
}

fn email(text: &[u8], at_sign: usize) -> Option<Range<usize>> {
    let start = run_start(text, at_sign, |it| is_word(it) || b".+%".contains(&it));
    let end = run_end(text, at_sign + 1, |it| is_word(it) || it == b'.');
    let end = run_start(text, end, |it| it == b'.' || it == b'-');
    let top = run_start(text, end, |it| it.is_ascii_alphabetic());
    (start < at_sign && end - top >= 2 && text[top - 1] == b'.').then_some(start..end)
}

/// The length of the first shape that fits, where `#` is a digit.
fn shaped(text: &[u8], shapes: &[&str]) -> Option<usize> {
    let same = |(wanted, byte): (u8, &u8)| {
        if wanted == b'#' { byte.is_ascii_digit() } else { wanted == *byte }
    };
    let fits = |shape: &&&str| {
        text.len() >= shape.len()
            && shape.bytes().zip(text).all(same)
            && ends_word(text, shape.len())
    };
    shapes.iter().find(fits).map(|shape| shape.len())
}

fn international(text: &[u8]) -> Option<usize> {
    let (mut digits, mut length) = (0, None);
    text.get(1).filter(|first| matches!(first, b'1'..=b'9'))?;
    for (at, byte) in up_to(text, 24).iter().enumerate().skip(1) {
        if byte.is_ascii_digit() {
            digits += 1;
            if (8..=15).contains(&digits) && ends_word(text, at + 1) {
                length = Some(at + 1);
            }
        } else if !b" -.()".contains(byte) {
            break;
        }
    }
    length
}

fn card(text: &[u8]) -> Option<usize> {
    let length = match run_end(up_to(text, 20), 0, |it| it.is_ascii_digit()) {
        plain @ 13..=19 if ends_word(text, plain) => plain,
        4 => shaped(
            text,
            &[
                "#### #### #### ####",
                "####-####-####-####",
                "#### ###### #####",
                "####-######-#####",
            ],
        )?,
        _ => return None,
    };
    let digits =
        text[..length].iter().rev().filter(|it| it.is_ascii_digit()).map(|it| u32::from(it - b'0'));
    let luhn = digits
        .enumerate()
        .map(|(at, digit)| if at % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit });
    luhn.sum::<u32>().is_multiple_of(10).then_some(length)
}

fn iban(text: &[u8]) -> Option<usize> {
    let [b'A'..=b'Z', b'A'..=b'Z', b'0'..=b'9', b'0'..=b'9', ..] = text else { return None };
    let add = |rest: u32, byte: &u8| match byte {
        b'0'..=b'9' => (rest * 10 + u32::from(byte - b'0')) % 97,
        _ => (rest * 100 + u32::from(byte - b'A') + 10) % 97,
    };
    let (mut rest, mut count, mut length) = (0, 4, None);
    for (at, byte) in up_to(text, 42).iter().enumerate().skip(4) {
        if byte.is_ascii_digit() || byte.is_ascii_uppercase() {
            (rest, count) = (add(rest, byte), count + 1);
            if (15..=34).contains(&count)
                && ends_word(text, at + 1)
                && text[..4].iter().fold(rest, add) == 1
            {
                length = Some(at + 1);
            }
        } else if *byte != b' ' || count % 4 != 0 {
            break;
        }
    }
    length
}
