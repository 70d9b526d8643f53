//! Links: where one begins and ends in a text, and its parts.

/// Besides those of two letters.
const TOP_LEVEL: &str = "com org net edu gov mil int info biz app dev xyz top site online shop tech \
    cloud club live link click blog pro news space website world today example invalid onion icu vip work \
    fun win bid lol art network digital agency services support help";
/// Two letters that end a file's name more often than a host's.
const FILE_ENDINGS: &str = "py rs js ts md sh go rb pl cs cc hs ml kt so gz xz bz db el ex fs jl ps \
    pb mk tf vb pm";
/// And those that are more often a word, or a member in code.
const WORDS: &str = "in id is as at by if do of on or to it no ok up fn am ac";
const FIRST_WORDS: &str = "we he my me be hi oh us an";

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

    fn on(host: String, rest: &str) -> Self {
        let (path, query) = rest.split_at(rest.find(['?', '#']).unwrap_or(rest.len()));
        Self { host, path: path.trim_end_matches('/').into(), query: query.into() }
    }

    /// What `target` may lead to from this page, which may be a folder or a file in one.
    pub fn resolve(&self, target: &str) -> Vec<Self> {
        let parent = |path: &'_ str| path.rfind('/').unwrap_or(0);
        let bases = match target.as_bytes().first() {
            Some(b'/') => vec![0],
            Some(b'?' | b'#') => {
                return vec![Self::on(self.host.clone(), &(self.path.clone() + target))];
            }
            _ => vec![self.path.len(), parent(&self.path)],
        };
        let resolved = bases.into_iter().map(|mut end| {
            let mut rest = target.trim_start_matches("./");
            while let Some(further) = rest.strip_prefix("../") {
                (end, rest) = (parent(&self.path[..end]), further);
            }
            Self::on(
                self.host.clone(),
                &format!("{}/{}", &self.path[..end], rest.trim_start_matches('/')),
            )
        });
        resolved.collect()
    }

    /// The same link as a reader of HTML, or one who drops the fragment, would follow it.
    pub fn variants(&self) -> Vec<Self> {
        if !self.query.contains(['#', '&']) {
            return Vec::new();
        }
        let plain = self.query.replace("&amp;", "&");
        let queries = [&*plain, plain.split('#').next().unwrap_or_default()];
        queries.map(|query| Self { query: query.into(), ..self.clone() }).into()
    }

    /// Whether its host is on this machine or a private network, as far as the name shows.
    pub fn is_internal(&self) -> bool {
        let host = self.host.split(':').next().unwrap_or_default();
        let is_private = |it: std::net::Ipv4Addr| it.is_private() || it.is_loopback();
        !host.contains('.')
            || host.parse().is_ok_and(is_private)
            || [".internal", ".local", ".lan", ".corp"].iter().any(|it| host.ends_with(it))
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
        let has_path = chunk[lead + head.len()..].starts_with('/')
            && (lead == 0 || chunk[..lead].ends_with("//"));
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
                && text[name.len()..].starts_with('.')
                && top.chars().filter(char::is_ascii_alphabetic).count() >= 2
        }
        0 | 1 => false,
        _ if has_path => !is_listed("js ts py md yaml yml json toml txt html"),
        // A sentence may begin without a space, as in `Thanks.We`.
        2 if matches!(top.as_bytes(), [b'A'..=b'Z', b'a'..=b'z']) && is_listed(FIRST_WORDS) => {
            false
        }
        2 => !is_listed(FILE_ENDINGS) && !is_listed(WORDS),
        _ => is_listed(TOP_LEVEL),
    };
    let is_www = text.get(..4).is_some_and(|it| it.eq_ignore_ascii_case("www."));
    !name.is_empty() && !name.ends_with('.') && (is_top || is_www)
}

/// Where a link ends that goes on at `from`: after commas and its own brackets, but before the next one.
pub fn end_of_link(text: &str, from: usize) -> usize {
    let (rest, mut depth) = (&text.as_bytes()[from..], 0);
    let ends = |at: &usize| {
        depth += i32::from(rest[*at] == b'(') - i32::from(rest[*at] == b')');
        // What stands before an `@` is a user's name, whatever it has in it.
        let ahead =
            rest[*at..].iter().take(256).take_while(|it| **it > b' ' && !b"/\"<>".contains(it));
        depth < 0 && !ahead.clone().any(|it| *it == b'@')
            || rest[*at] <= b' '
            || b"\"<>`|".contains(&rest[*at])
            || [&b"]("[..], b",http", b";http", b"','"].iter().any(|it| rest[*at..].starts_with(it))
    };
    from + (0..rest.len()).find(ends).unwrap_or(rest.len())
}

/// Without the punctuation of the sentence around it.
pub fn trim_link(text: &str) -> &str {
    text.trim_end_matches(['.', ',', ';', ':', '!', '?', '\'', ']', '}', '*'])
}
