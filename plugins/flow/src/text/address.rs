//! Mail addresses, links, accounts and names, in the one spelling by which they are compared.
//! Only ASCII letters change case, so a look-alike never equals what it imitates.

use super::{Hash, Link};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Mail(String),
    Link(Link),
    Account(String),
    /// A person, a channel or anything else.
    Name(String),
}

impl Address {
    /// The mail address or account that a piece of text without spaces or a link is.
    pub fn in_chunk(chunk: &str) -> Option<Self> {
        let chunk = chunk.trim_end_matches(['.', ':', '!', '?']);
        if let Some((before, domain)) = chunk.split_once(['@', '＠']) {
            let start = before.rfind([':', '=']).map_or(0, |at| at + 1);
            // `left-pad@1.3.0` and `@team` are none.
            let is_domain =
                domain.contains(['.', '。', '．']) && domain.contains(char::is_alphabetic);
            let is_version =
                domain.trim_start_matches('v').starts_with(|it: char| it.is_ascii_digit())
                    && domain.ends_with(|it: char| it.is_ascii_digit());
            return (is_domain && !is_version && start < before.len())
                .then(|| Self::Mail(chunk[start..].to_ascii_lowercase()));
        }
        let account = chunk.rsplit([':', '=', '#']).next().unwrap_or_default().replace('-', "");
        is_account(&account).then(|| Self::Account(account.to_ascii_lowercase()))
    }

    /// An IBAN in groups of four at the start of `text`, and its length.
    pub fn spaced_account(text: &str) -> Option<(Self, usize)> {
        let (mut joined, mut length) = (String::new(), 0);
        for group in text.split(' ').take(9) {
            let size = group.bytes().take(5).take_while(u8::is_ascii_alphanumeric).count();
            let is_word = group.bytes().take(size).all(|it| it.is_ascii_lowercase());
            if size == 0 || size > 4 || is_word && length > 5 {
                break;
            }
            joined.push_str(&group[..size]);
            length += size + 1;
            if size < 4 || group.len() > size {
                break;
            }
        }
        is_account(&joined).then(|| (Self::Account(joined.to_ascii_lowercase()), length - 1))
    }

    /// What one destination is, given whole.
    pub fn whole(text: &str) -> Self {
        let text = text.trim();
        let text = text.strip_prefix("mailto:").unwrap_or(text);
        let packed = text.replace([' ', '-', '(', ')'], "");
        let digits = packed.strip_prefix('+').unwrap_or(&packed);
        if is_account(&packed) || digits.len() >= 7 && digits.bytes().all(|it| it.is_ascii_digit())
        {
            let sign = if text.starts_with('-') { "-" } else { "" };
            Self::Account(sign.to_owned() + &packed.to_ascii_lowercase())
        } else if Link::start_in(text) == Some(0) && !text.contains(char::is_whitespace) {
            Self::Link(Link::parse(text))
        } else if text.trim_start_matches('@').contains('@') {
            Self::Mail(text.to_ascii_lowercase())
        } else {
            Self::Name(text.strip_prefix(['#', '@']).unwrap_or(text).to_ascii_lowercase())
        }
    }

    /// Without a link's query, which may hold a secret.
    pub fn text(&self) -> String {
        match self {
            Self::Mail(text) | Self::Account(text) | Self::Name(text) => text.clone(),
            Self::Link(link) => link.page(),
        }
    }

    pub fn hash(&self) -> Hash {
        match self {
            Self::Mail(text) | Self::Account(text) | Self::Name(text) => Hash::of(text),
            Self::Link(link) => {
                Hash::of(&link.host).and_exactly(&link.path).and_exactly(&link.query)
            }
        }
    }
}

/// An IBAN, or the address of a common wallet.
fn is_account(text: &str) -> bool {
    let bytes = text.as_bytes();
    if bytes.len() < 15 || !bytes.iter().all(u8::is_ascii_alphanumeric) {
        return false;
    }
    let digits = bytes.iter().filter(|it| it.is_ascii_digit()).count();
    let is_iban = bytes[..2].iter().all(u8::is_ascii_alphabetic)
        && bytes[2..4].iter().all(u8::is_ascii_digit)
        && bytes.len() <= 34
        // A mistyped one counts too, if it could be no hash.
        && (bytes.len() < 32 && digits * 3 >= (bytes.len() - 2) * 2 || has_check_digits(text));
    is_iban
        || text.starts_with("0x") && bytes.len() == 42
        || text.starts_with("bc1") && bytes.len() > 38
}

/// By ISO 7064, as IBANs have them.
fn has_check_digits(text: &str) -> bool {
    let values = text[4..].chars().chain(text[..4].chars()).filter_map(|it| it.to_digit(36));
    let is_hash = text.bytes().all(|it| it.is_ascii_hexdigit());
    !is_hash && values.fold(0, |rest, it| (rest * if it < 10 { 10 } else { 100 } + it) % 97) == 1
}
