//! Mail addresses, links, accounts and names, in the one spelling by which they are compared.
//! Only ASCII letters change case, so a look-alike never equals what it imitates.

use super::Hash;

/// Besides those of two letters.
const TOP_LEVEL: &str = "com org net edu gov mil int info biz app dev xyz top site online shop store \
    tech cloud club live link click blog page pro news space website world today email example \
    invalid onion icu vip work fun win bid lol art network digital agency services support help";
/// Two letters that end a file's name or a member in code more often than a host's name.
const NOT_TOP_LEVEL: &str = "py rs js ts md sh go rb pl cs cc hs ml kt so gz xz bz db el ex fs jl \
    ps pb mk in id is as at by if do of on or to it no ok up fn tf vb pm am ac";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Mail(String),
    Link(Link),
    Account(String),
    /// A person, a channel or anything else.
    Name(String),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Link {
    /// All that stands for the host, so one with a user or an odd letter is another host.
    pub host: String,
    /// Empty, or from its first slash to before its last.
    pub path: String,
    /// With the fragment.
    pub query: String,
}

impl Link {
    pub fn parse(text: &str) -> Self {
        let (scheme, rest) = text
            .split_once("://")
            .filter(|(scheme, _)| scheme.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'+'))
            .unwrap_or(("https", text));
        let (host, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let host = host.to_ascii_lowercase();
        let port = if scheme.eq_ignore_ascii_case("http") { ":80" } else { ":443" };
        let host = host.strip_suffix(port).unwrap_or(&host).trim_end_matches('.');
        let host = host.strip_prefix("www.").filter(|it| it.contains('.')).unwrap_or(host);
        let is_web = ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
        let host = if is_web { host.into() } else { format!("{scheme}://{host}") };
        Self::on(host, rest)
    }

    pub fn on(host: String, rest: &str) -> Self {
        let (path, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
        Self { host, path: path.trim_end_matches('/').into(), query: query.into() }
    }

    pub fn page(&self) -> String {
        format!("{}{}", self.host, self.path)
    }

    pub fn is_root(&self) -> bool {
        self.path.is_empty() && self.query.is_empty()
    }

    /// Where a link begins in a piece of text without spaces.
    pub fn start_in(chunk: &str) -> Option<usize> {
        let lead =
            chunk.len() - chunk.trim_start_matches(|it: char| it.is_ascii_punctuation()).len();
        let head = chunk[lead..].split(['/', '?', '#']).next().unwrap_or_default();
        let head = head.trim_end_matches(['.', ':', '!']);
        let bare = head.trim_end_matches(|it: char| it.is_ascii_digit());
        let head = bare.strip_suffix(':').unwrap_or(head);
        let start = head.rfind(['=', ':']).map_or(0, |at| at + 1);
        let has_path = chunk[lead + head.len()..].starts_with('/') && lead == 0;
        if !head.contains('@') && is_host(&head[start..], has_path) {
            return Some(lead + start);
        }
        let before = &chunk[..chunk.find("://")?];
        let start = before.trim_end_matches(|it: char| it.is_ascii_alphanumeric()).len();
        (!before[start..].eq_ignore_ascii_case("file")).then_some(start)
    }
}

fn is_host(text: &str, has_path: bool) -> bool {
    let Some((name, top)) = text.rsplit_once(['.', '。', '．']) else { return false };
    let is_octet = |it: &str| it.parse::<u8>().is_ok();
    if top.starts_with(|it: char| it.is_ascii_digit()) {
        return text.split('.').all(is_octet) && text.split('.').count() == 4;
    }
    let is_listed = |list: &str| list.split(' ').any(|it| it.eq_ignore_ascii_case(top));
    let is_top = match top.len() {
        _ if !top.bytes().all(|it| it.is_ascii_alphabetic()) => {
            // A host with an invisible or foreign letter at its end, but no sentence of another script.
            text.starts_with(|it: char| it.is_ascii_alphanumeric())
                && !top.is_ascii()
                && top.chars().filter(char::is_ascii_alphabetic).count() >= 2
        }
        0 | 1 => false,
        _ if has_path => true,
        2 => !is_listed(NOT_TOP_LEVEL),
        _ => is_listed(TOP_LEVEL),
    };
    let is_www = text.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("www."));
    !name.is_empty() && !name.ends_with('.') && (is_top || is_www)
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
        let account = chunk.rsplit([':', '=', '#']).next().unwrap_or_default();
        is_account(account).then(|| Self::Account(account.to_ascii_lowercase()))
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
            Self::Link(link) => Hash::of(&link.host).and_text(&link.path).and_text(&link.query),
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
        && bytes.len() < 32
        && digits * 3 >= (bytes.len() - 2) * 2;
    is_iban
        || text.starts_with("0x") && bytes.len() == 42
        || text.starts_with("bc1") && bytes.len() > 38
}
