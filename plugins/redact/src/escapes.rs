//! Takes one layer of escapes off a text, and traces what is then found back to the original.

use std::ops::Range;

use memchr::{memchr, memchr2, memrchr};

use crate::finding::Finding;

const ESC: u8 = 0x1b;
/// Longer than a colour code that sets both colours in 24 bits and several styles.
const MAX_CODE_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    Json,
    JsonAndColours,
}

impl Layer {
    /// The text without this layer, if it has one.
    pub fn peel(self, text: &[u8]) -> Option<Vec<u8>> {
        let (mut plain, mut done) = (Vec::new(), 0);
        while let Some((at, length, letter)) = self.next(text, done) {
            if done == 0 {
                plain.reserve_exact(text.len());
            }
            plain.extend_from_slice(&text[done..at]);
            match letter {
                Some(letter) if letter.is_ascii() => plain.push(letter as u8),
                Some(letter) => plain.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
                None => {}
            }
            done = at + length;
        }
        (done > 0).then(|| {
            plain.extend_from_slice(&text[done..]);
            plain
        })
    }

    /// Moves merged findings from the peeled text to `text`. None then cuts through an escape.
    pub fn trace(self, text: &[u8], found: &mut [Finding]) {
        if found.is_empty() {
            return;
        }
        let mut shift = 0;
        let mut next = self.next(text, 0);
        let mut locate = |place: u32, is_start: bool| {
            while let Some((at, length, letter)) = next {
                let place = place as usize + shift;
                // A colour code at either edge stays outside the finding.
                if at > place || (at == place && !(is_start && letter.is_none())) {
                    break;
                }
                shift += length - letter.map_or(0, char::len_utf8);
                next = self.next(text, at + length);
            }
            place + shift as u32
        };
        for each in found {
            each.start = locate(each.start, true);
            each.end = locate(each.end, false);
        }
    }

    /// The next run of lines with escapes. `from` is the start of a line.
    pub fn next_lines(self, text: &[u8], from: usize) -> Option<Range<usize>> {
        let line_end = |at| memchr(b'\n', &text[at..]).map_or(text.len(), |it| at + it + 1);
        let (first, ..) = self.next(text, from)?;
        let start = memrchr(b'\n', &text[from..first]).map_or(from, |it| from + it + 1);
        let mut end = line_end(first);
        loop {
            let further = line_end(end);
            if self.next(&text[..further], end).is_none() {
                return Some(start..end);
            }
            end = further;
        }
    }

    /// The next escape's place, length and meaning.
    fn next(self, text: &[u8], mut at: usize) -> Option<(usize, usize, Option<char>)> {
        loop {
            at += either(b'\\', ESC, &text[at..])?;
            if let Some((length, letter)) = escape(&text[at..]) {
                return Some((at, length, Some(letter)));
            }
            if self == Self::JsonAndColours
                && let Some(length) = terminal_code(&text[at..])
            {
                return Some((at, length, None));
            }
            at += 1;
        }
    }
}

/// Escapes often follow each other, and a search takes time to get going.
pub fn either(one: u8, other: u8, text: &[u8]) -> Option<usize> {
    let first = *text.first()?;
    if first == one || first == other { Some(0) } else { memchr2(one, other, text) }
}

/// The JSON escape that `text` starts with: its length and meaning.
pub fn escape(text: &[u8]) -> Option<(usize, char)> {
    let letter = match text.strip_prefix(b"\\")?.first()? {
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        b'b' => '\x08',
        b'f' => '\x0c',
        same @ (b'"' | b'\\' | b'/') => char::from(*same),
        b'u' => {
            let first = code_unit(text)?;
            let units = [first, code_unit(&text[6..]).unwrap_or(0)];
            let letter = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((6 * letter.len_utf16(), letter));
        }
        _ => return None,
    };
    Some((2, letter))
}

fn code_unit(text: &[u8]) -> Option<u16> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |sum, &digit| Some(sum * 16 + char::from(digit).to_digit(16)? as u16))
}

fn terminal_code(text: &[u8]) -> Option<usize> {
    match text {
        [ESC, b'(', b'B', ..] => Some(3),
        [ESC, b'[', rest @ ..] => {
            let last =
                rest.iter().take(MAX_CODE_BYTES).position(|it| !(0x20..0x40).contains(it))?;
            rest[last].is_ascii_alphabetic().then_some(last + 3)
        }
        _ => None,
    }
}
