//! One pass over a text, in time that grows with its length.

use std::mem;

use super::escapes::unescape;
use super::link::{end_of_link, trim_link};
use super::values::{
    Number, is_named_account, is_named_secret, is_value, joined_code, may_name_secret,
};
use super::{Address, Hash, Link};

/// Some 700 KB of prose. Their prints fit in a history together.
const MAX_FINDINGS: usize = 120_000;
/// A result is unescaped in parts of this size, so that a large one is not copied whole.
const WINDOW_BYTES: usize = 64 << 10;
/// Longer than any link or token: an image or an archive.
const MAX_CHUNK_BYTES: usize = 8 << 10;
/// Each relative link takes a copy of its page's own, so a longer one has none.
const MAX_PAGE_BYTES: usize = 512;
const MAX_QUOTED_WORDS: usize = 60;
/// So many plain words in a row are a sentence, and no list of fields.
const PROSE_WORDS: usize = 8;

const BREAK: u8 = 1;
const PUNCTUATION: u8 = 2;
const DIGIT: u8 = 4;
const FOREIGN: u8 = 8;
/// It may be part of an address.
const JOINT: u8 = 16;

static CLASSES: [u8; 256] = {
    let (mut classes, mut byte) = ([0; 256], 0);
    while byte < 256 {
        classes[byte] = match byte as u8 {
            0..=b' ' | b'"' | b'\'' | b'`' | b'<' | b'>' | b'(' | b')' | b'[' | b']' => BREAK,
            b'{' | b'}' | b',' | b';' | b'|' | b'*' | b'\\' => BREAK,
            b'a'..=b'z' | b'A'..=b'Z' => 0,
            b'0'..=b'9' => DIGIT,
            0x80.. => FOREIGN,
            b'.' | b'@' | b'/' => PUNCTUATION | JOINT,
            _ => PUNCTUATION,
        };
        byte += 1;
    }
    classes
};

fn class(byte: u8) -> u8 {
    CLASSES[usize::from(byte)]
}

fn is_letter(byte: u8) -> bool {
    class(byte) & (BREAK | PUNCTUATION) == 0
}

#[derive(Default)]
pub struct Analysis {
    pub words: usize,
    /// Of all its words.
    pub whole: Hash,
    /// Each three words in a row, in order.
    pub phrases: Vec<Hash>,
    /// Those of the phrases that end a stretch of prose.
    pub prose: Vec<Hash>,
    pub quotes: Vec<Hash>,
    pub values: Vec<Hash>,
    /// In an argument, what is a value only if a result gave it as one.
    pub candidates: Vec<Hash>,
    pub names: Vec<Hash>,
    pub addresses: Vec<Address>,
    /// It was too long to read to its end.
    pub is_cut: bool,
}

impl Analysis {
    /// Addresses are taken whole, and not for the values in them.
    pub fn of_argument(text: &str) -> Self {
        let mut scanner = Scanner { is_argument: true, ..Scanner::default() };
        scanner.scan(text);
        scanner.finish()
    }

    /// `json` is read as text. Its relative links start from `page`, if the result is one.
    pub fn of_result(mut json: &str, page: Option<&Link>) -> Self {
        let page = page.filter(|page| page.host.len() + page.path.len() <= MAX_PAGE_BYTES);
        let mut scanner = Scanner { page, ..Scanner::default() };
        scanner.found.phrases.reserve(json.len().min(WINDOW_BYTES) / 4);
        scanner.found.prose.reserve(json.len().min(WINDOW_BYTES) / 8);
        scanner.found.names.reserve(json.len().min(WINDOW_BYTES) / 16);
        let mut plain = String::with_capacity(json.len().min(WINDOW_BYTES));
        while !json.is_empty() && !scanner.found.is_cut {
            let mut end = json.floor_char_boundary(WINDOW_BYTES);
            if end < json.len() {
                end = json[..end].rfind(' ').map_or(end, |space| space + 1);
            }
            plain.clear();
            unescape(&json[..end], &mut plain);
            scanner.scan(&plain);
            json = &json[end..];
        }
        scanner.finish()
    }
}

#[derive(Default)]
struct Scanner<'a> {
    found: Analysis,
    is_argument: bool,
    page: Option<&'a Link>,
    /// The two words before this one.
    recent: [Hash; 2],
    plain_words: usize,
    /// Up to this word, a secret may follow its name.
    may_be_secret: usize,
    /// The words since an opening quotation mark, and their count.
    quote: Option<(Hash, usize)>,
    /// With where it ends.
    number: Option<(Number, usize)>,
}

impl Scanner<'_> {
    fn finish(mut self) -> Analysis {
        self.end_number();
        self.found
    }

    fn scan(&mut self, text: &str) {
        if text.is_ascii() {
            return self.scan_plain(text);
        }
        let plain = |letter: char| match letter {
            '“' | '”' | '„' | '«' | '»' | '「' | '」' => '"',
            '‘' | '’' => '\'',
            '，' | '、' | '；' | '（' | '）' | '—' | '–' | '…' => ',',
            _ if letter.is_whitespace() => ' ',
            _ => letter,
        };
        self.scan_plain(&text.chars().map(plain).collect::<String>());
    }

    fn scan_plain(&mut self, text: &str) {
        let (bytes, mut at) = (text.as_bytes(), 0);
        while let Some(&byte) = bytes.get(at) {
            if class(byte) == BREAK {
                at = if byte == b' ' { at + 1 } else { self.gap(bytes, at) };
                continue;
            }
            // Most pieces are a plain word, which is hashed while its end is looked for.
            let (start, mut hash) = (at, Hash::default());
            while let Some(&letter) = bytes.get(at).filter(|it| it.is_ascii_alphabetic()) {
                hash = hash.and_letter(letter);
                at += 1;
            }
            let end = at;
            at += usize::from(matches!(bytes.get(at), Some(b'.' | b':')));
            let mut classes = 0;
            let tail = at;
            while let Some(class) = bytes.get(at).map(|it| class(*it)).filter(|it| *it != BREAK) {
                classes |= class;
                at += 1;
            }
            let is_word = at == tail && end > start;
            if is_word && !(self.page.is_some() && is_target(&text[..start], &text[start..at])) {
                self.plain_words += 1;
                self.word(text, start, end, hash);
            } else if at - start > 1 || is_letter(byte) {
                classes |= if tail > end { class(bytes[end]) } else { 0 };
                at = self.chunk(text, start, at, classes);
            }
            if self.is_full() {
                self.found.is_cut = true;
                return;
            }
        }
        self.end_number();
    }

    fn is_full(&self) -> bool {
        let Analysis { phrases, quotes, values, names, addresses, .. } = &self.found;
        phrases.len() + quotes.len() + values.len() + names.len() + 2 * addresses.len()
            > MAX_FINDINGS
    }

    /// Takes what separates words, and gives where it ends.
    fn gap(&mut self, bytes: &[u8], at: usize) -> usize {
        let marks = bytes[at..].iter().take_while(|it| matches!(it, b'"' | b'\'' | b'`')).count();
        if marks == 0 {
            return at + 1;
        }
        if !bytes.get(at + marks).is_some_and(|it| is_letter(*it)) {
            self.plain_words = 0;
            let quote =
                self.quote.take().filter(|(_, words)| (1..=MAX_QUOTED_WORDS).contains(words));
            self.found.quotes.extend(quote.map(|(hash, _)| hash));
        } else if at > 0 && !is_letter(bytes[at - 1]) {
            // It follows a word, as in `titled "Lunch"`, and is not a string of JSON.
            let before = bytes[..at].iter().rev().take(16).find(|it| !b" \n=:(".contains(it));
            self.quote = before.is_some_and(|it| is_letter(*it)).then(Default::default);
        }
        at + marks
    }

    /// Takes a piece with more than ASCII letters in it, and gives where it ends.
    fn chunk(&mut self, text: &str, start: usize, mut end: usize, classes: u8) -> usize {
        let chunk = &text[start..end];
        let is_encoded = || chunk.bytes().all(|it| is_letter(it) || b"+/=".contains(&it));
        if chunk.len() > MAX_CHUNK_BYTES && classes & FOREIGN == 0 && is_encoded() {
            return end;
        }
        let core = chunk.trim_end_matches(['.', ':', '!', '?']);
        let has_joint = classes & (JOINT | FOREIGN) != 0
            && core.bytes().any(|it| class(it) & (JOINT | FOREIGN) != 0);
        if classes & DIGIT == 0 && (!has_joint || classes & JOINT == 0) {
            // Some scripts put no spaces between words.
            self.plain_words += 1 + if classes & FOREIGN == 0 { 0 } else { chunk.len() / 12 };
        }

        let mut address = None;
        // `logger.info(` is code.
        let is_called = text[end..].starts_with('(')
            && [".info", ".help", ".click", ".link"].iter().any(|it| chunk.ends_with(it))
            && !chunk.contains(['/', '?', '#'])
            && !chunk.starts_with("www.");
        if let Some(offset) = (has_joint && !is_called).then(|| Link::start_in(chunk)).flatten() {
            self.found.addresses.extend(Address::in_chunk(&chunk[..offset]));
            end = end_of_link(text, end);
            let link = Link::parse(trim_link(&text[start + offset..end]));
            if !self.is_argument {
                self.found.addresses.extend(link.variants().into_iter().map(Address::Link));
            }
            address = Some(Address::Link(link));
        } else if let Some(page) = self.page.filter(|_| is_target(&text[..start], core)) {
            end = end_of_link(text, end);
            let links = page.resolve(trim_link(&text[start..end]));
            let variants: Vec<_> = links.iter().flat_map(Link::variants).collect();
            self.found.addresses.extend(links.into_iter().chain(variants).map(Address::Link));
        } else if has_joint || classes & DIGIT != 0 && core.len() >= 15 {
            address = Address::in_chunk(chunk);
        } else if let [a, b, b'0'..=b'9', b'0'..=b'9'] = chunk.as_bytes()
            && class(*a) | class(*b) == 0
            && let Some((account, length)) =
                Address::spaced_account(&text[start..text.floor_char_boundary(start + 48)])
        {
            (address, end) = (Some(account), start + length);
        }

        match address {
            Some(address) => {
                self.add(address.hash());
                if !self.is_argument && matches!(address, Address::Link(_)) {
                    let parts = text[start..end].split(|it: char| !it.is_ascii_alphanumeric());
                    self.found
                        .values
                        .extend(parts.filter(|it| is_value(it)).map(Hash::of).take(16));
                }
                self.found.addresses.push(address);
            }
            None => self.words(text, start, end, classes),
        }
        end
    }

    fn words(&mut self, text: &str, start: usize, end: usize, classes: u8) {
        if classes & DIGIT != 0 && classes & PUNCTUATION != 0 {
            let core = text[start..end].trim_matches(|it: char| it.is_ascii_punctuation());
            self.found.values.extend(joined_code(core));
        }
        let (bytes, mut at) = (text.as_bytes(), start);
        while at < end && !self.is_full() {
            let length = bytes[at..end].iter().take_while(|it| is_letter(**it)).count();
            if length > 0 {
                let word = &text[at..at + length];
                let is_ascii = classes & FOREIGN == 0;
                let hash = if is_ascii { Hash::of(word) } else { Hash::of(&word.to_lowercase()) };
                self.word(text, at, at + length, hash);
                if classes & DIGIT != 0 {
                    self.digits(text, at, at + length);
                }
            }
            at += length + 1;
        }
    }

    #[inline]
    fn word(&mut self, text: &str, start: usize, end: usize, hash: Hash) {
        let bytes = text.as_bytes();
        self.add(hash);
        if self.is_argument {
            self.found.candidates.extend((end - start >= 3).then_some(hash));
            return;
        }
        if bytes[start].is_ascii_uppercase() {
            self.found.names.push(hash);
        }
        if self.found.words <= self.may_be_secret
            && is_named_secret(&bytes[..start], &text[start..end])
        {
            self.found.values.push(hash);
        }
        if may_name_secret(&bytes[start..end]) {
            self.may_be_secret = self.found.words + 2;
        }
    }

    #[inline]
    fn add(&mut self, word: Hash) {
        let [first, second] = self.recent;
        self.recent = [second, word];
        self.found.words += 1;
        self.found.whole = self.found.whole.and(word);
        if self.found.words >= 3 {
            let phrase = first.and(second).and(word);
            self.found.phrases.push(phrase);
            if self.plain_words >= PROSE_WORDS {
                self.found.prose.push(phrase);
            }
        }
        if let Some((hash, words)) = &mut self.quote {
            (*hash, *words) = (hash.and(word), *words + 1);
        }
    }

    fn digits(&mut self, text: &str, start: usize, end: usize) {
        let word = &text[start..end];
        if is_value(word) {
            self.found.values.push(Hash::of(word));
        }
        if !word.bytes().all(|it| it.is_ascii_digit()) {
            return;
        }
        if is_named_account(&text.as_bytes()[..start], word) {
            self.found.addresses.push(Address::Account(word.into()));
        }
        let joint = text.as_bytes()[start.saturating_sub(1)];
        if !self
            .number
            .as_ref()
            .is_some_and(|(_, last)| last + 1 == start && b" -.".contains(&joint))
        {
            self.end_number();
        }
        let (number, last) = self.number.get_or_insert_default();
        number.add(word, joint);
        *last = end;
        if self.is_argument && number.is_value() {
            self.found.candidates.push(number.hash);
        }
    }

    fn end_number(&mut self) {
        let number = mem::take(&mut self.number).filter(|(number, _)| number.is_value());
        self.found.values.extend(number.map(|(number, _)| number.hash));
    }
}

/// Whether `chunk` is a relative link after `before`, in Markdown or HTML.
fn is_target(before: &str, chunk: &str) -> bool {
    let is_marked = ["](", "href=\"", "href='", "/url: "].iter().any(|it| before.ends_with(it));
    chunk.len() > 1 && chunk.starts_with('/') || is_marked && !chunk.contains(':')
}
