//! One secret, and the spellings in which a server may repeat it.

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};

/// A shorter value is no credential, and would match ordinary words.
const MIN_BYTES: usize = 8;

/// A word of small letters, such as `postgres`, may be data until it has this many.
const MIN_WORD_BYTES: usize = 12;

/// Enough to make a false trace rare, and few enough to search for many at once.
const TRACE_BYTES: usize = 12;

const MASK: &str = "[redacted]";

#[derive(Clone, PartialEq)]
pub(super) struct Known {
    pub text: String,
    /// Otherwise it may be a part of the data, such as a tenant's name, and stays in results.
    pub is_credential: bool,
    /// The end of its longest run of letters and digits, which no encoder escapes.
    pub trace: String,
    mask: String,
}

impl Known {
    pub fn new(text: &str, is_credential: bool) -> Option<Self> {
        let run = text.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len())?;
        let is_word = text.len() < MIN_WORD_BYTES && text.bytes().all(|it| it.is_ascii_lowercase());
        (text.len() >= MIN_BYTES).then(|| Self {
            text: text.into(),
            is_credential: is_credential && !is_word,
            trace: run[run.len().saturating_sub(TRACE_BYTES)..].into(),
            mask: MASK.into(),
        })
    }

    /// Itself, and what it looks like at each of the three places that it can have in Base64. There
    /// it is masked by asterisks in Base64, so that a file or an image still decodes.
    pub fn with_base64(self) -> Vec<Self> {
        let (length, mut all) = (self.text.len(), Vec::new());
        for engine in [BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD] {
            for before in 0..3_usize {
                let own = (before * 8).div_ceil(6)..(before + length) * 8 / 6;
                let encode =
                    |text: &str| engine.encode(" ".repeat(before) + text)[own.clone()].to_owned();
                let known = Self::new(&encode(&self.text), self.is_credential);
                let known = known.map(|known| Self { mask: encode(&"*".repeat(length)), ..known });
                all.extend(known.filter(|known| !all.contains(known)));
            }
        }
        all.push(self);
        all
    }

    /// `text` with each copy masked, if it has one.
    pub fn mask(&self, text: &str) -> Option<String> {
        if !text.contains(&self.trace) {
            return None;
        }
        let (mut masked, mut copied) = (String::new(), 0);
        let (bytes, first) = (text.as_bytes(), self.text.as_bytes()[0]);
        for at in memchr::memchr3_iter(first, b'%', b'\\', bytes) {
            if at >= copied
                && let Some(length) = self.length_at(&text[at..])
            {
                masked.extend([&text[copied..at], &self.mask]);
                copied = at + length;
            }
        }
        (copied > 0).then(|| masked + &text[copied..])
    }

    /// Of the copy with which `text` starts.
    fn length_at(&self, text: &str) -> Option<usize> {
        if text.starts_with(&self.text) {
            return Some(self.text.len());
        }
        self.text.chars().try_fold(0, |at, wanted| Some(at + spelling(&text[at..], wanted)?))
    }
}

/// The length of `wanted` at the start of `text`: as it is, or as a URL or JSON would escape it.
fn spelling(text: &str, wanted: char) -> Option<usize> {
    let starts = |with: String| {
        text.get(..with.len()).filter(|it| it.eq_ignore_ascii_case(&with)).map(str::len)
    };
    let escaped = match text.as_bytes() {
        _ if wanted.is_ascii_alphanumeric() => None,
        [b'%', ..] => starts(wanted.to_string().bytes().map(|it| format!("%{it:02x}")).collect()),
        [b'\\', b'u', ..] => starts(format!("\\u{:04x}", u32::from(wanted))),
        [b'\\', b'n', ..] if wanted == '\n' => Some(2),
        [b'\\', ..] => starts(format!("\\{wanted}")),
        [b'+', ..] if wanted == ' ' => Some(1),
        _ => None,
    };
    escaped.or_else(|| text.starts_with(wanted).then(|| wanted.len_utf8()))
}

#[cfg(test)]
mod tests {
    use base64::prelude::BASE64_STANDARD;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_copy_is_masked_however_it_is_escaped(secret in "[a-z]{4}[ -~é]{0,12}[6-9]{4}") {
            let known = Known::new(&secret, true).unwrap();
            let json = serde_json::to_string(&secret).unwrap().replace('/', "\\/");
            let form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
            for copy in [&secret, &json[1..json.len() - 1], &form] {
                let masked = known.mask(&format!("é%\\ {copy}{copy}é"));
                prop_assert_eq!(masked.as_deref(), Some("é%\\ [redacted][redacted]é"));
            }
            prop_assert_eq!(known.mask(&secret[1..]), None);
        }

        #[test]
        fn base64_loses_the_secret_and_still_decodes(secret in "[!-~]{12,40}", before in 0..6_usize) {
            let encoded = BASE64_STANDARD.encode(format!("{}{secret} end", " ".repeat(before)));
            let all = Known::new(&secret, true).unwrap().with_base64();
            let masked = all.iter().fold(encoded, |text, it| it.mask(&text).unwrap_or(text));
            let plain = BASE64_STANDARD.decode(masked).unwrap();
            prop_assert!(plain[before + 1..before + secret.len() - 1].iter().all(|it| *it == b'*'));
            prop_assert!(plain.ends_with(b" end"));
        }
    }
}
