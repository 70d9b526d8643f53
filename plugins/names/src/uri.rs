//! The normal form of a URI. Servers do not agree on one, and a URL parser gives only its own,
//! so this spells out each way in which they differ.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

/// Twice what web servers accept by default. Each reading is a copy.
const MAX_URI_BYTES: usize = 16 * 1024;
const WEB_SCHEMES: [(&str, u16); 5] =
    [("http:", 80), ("https:", 443), ("ws:", 80), ("wss:", 443), ("ftp:", 21)];

#[derive(PartialEq)]
pub struct Uri {
    text: String,
    /// Where the path starts.
    path: usize,
    /// Where the query or fragment starts.
    tail: usize,
}

/// The choices that a server makes when it resolves `..`.
#[derive(Clone, Copy, Default)]
struct Reader {
    /// `/a//../b` is `/a/b`, not `/b`.
    empty_segments_count: bool,
    /// `notes://a/../b` is `notes://b`, not `notes://a/b`.
    host_is_a_folder: bool,
    /// `?` and `#` are characters of a file's name.
    tail_is_path: bool,
}

impl Uri {
    pub fn normal(text: &str) -> Self {
        Self::read(&text.replace('\\', "/"), Reader::default())
    }

    /// Everything that a server could take the URI to mean; usually one thing.
    pub fn readings(text: &str) -> Result<Vec<Self>, &'static str> {
        if text.len() > MAX_URI_BYTES {
            return Err("The URI is too long to be judged.");
        }
        let mut spellings = vec![text.to_owned()];
        let mut also = |change: fn(&str) -> String| {
            let changed = spellings.iter().map(|spelling| change(spelling));
            let new: Vec<_> = changed.filter(|spelling| !spellings.contains(spelling)).collect();
            spellings.extend(new);
        };
        also(|text| text.trim_matches(|c| c <= ' ').replace(['\t', '\n', '\r'], ""));
        also(|text| decode(text).into_owned());
        also(|text| text.replace('\\', "/"));

        let mut readings = Vec::new();
        for spelling in &spellings {
            let decoded = decode(spelling);
            if decoded.contains('\0') {
                return Err("The URI holds a NUL character.");
            }
            let choices = if decoded.contains("/.") { 0..8 } else { 0..1 };
            for choice in choices {
                let reader = Reader {
                    empty_segments_count: choice & 1 != 0,
                    host_is_a_folder: choice & 2 != 0,
                    tail_is_path: choice & 4 != 0,
                };
                let reading = Self::read(spelling, reader);
                if !readings.contains(&reading) {
                    readings.push(reading);
                }
            }
        }
        Ok(readings)
    }

    pub fn whole(&self) -> &str {
        &self.text
    }

    /// Without the query and fragment.
    pub fn base(&self) -> &str {
        &self.text[..self.tail]
    }

    pub fn web_origin(&self) -> Option<&str> {
        let is_web = WEB_SCHEMES.iter().any(|(scheme, _)| self.text.starts_with(scheme));
        is_web.then(|| &self.text[..self.path])
    }

    /// The URI with and without the parts that a server may ignore.
    pub fn aliases(&self) -> Vec<String> {
        let bare = self.base().trim_end_matches('/');
        let unanchored = self.text.split('#').next().unwrap_or_default();
        let mut aliases =
            vec![self.text.clone(), unanchored.into(), bare.into(), format!("{bare}/")];
        if self.text.starts_with("file:") {
            aliases.push(format!("file://{}", &self.text[self.path..self.tail]));
        }
        aliases.dedup();
        aliases
    }

    fn read(text: &str, reader: Reader) -> Self {
        let tail_at = text.find(['?', '#']).filter(|_| !reader.tail_is_path);
        let (base, tail) = text.split_at(tail_at.unwrap_or(text.len()));
        let scheme_end = base.find(':').filter(|colon| !base[..*colon].contains('/'));
        let (scheme, rest) = base.split_at(scheme_end.map_or(0, |colon| colon + 1));
        let scheme = scheme.to_ascii_lowercase();
        let web_port = WEB_SCHEMES.iter().find(|(web, _)| *web == scheme).map(|(_, port)| *port);

        let located = match web_port {
            Some(_) => Some(rest.trim_start_matches('/')),
            None => rest.strip_prefix("//"),
        };
        let (mut text, path) = match located {
            Some(located) => {
                let climbs = reader.host_is_a_folder && web_port.is_none();
                let located = if climbs { resolve(located, reader) } else { located.to_owned() };
                let (host, path) = located.split_at(located.find('/').unwrap_or(located.len()));
                let host = normal_host(host, &scheme, web_port);
                let needs_root = web_port.is_some() && path.is_empty() && !host.ends_with('*');
                (format!("{scheme}//{host}"), if needs_root { "/" } else { path }.to_owned())
            }
            None if scheme == "file:" => ("file://".to_owned(), format!("/{rest}")),
            None => (scheme, rest.to_owned()),
        };
        let path_at = text.len();
        text += &decode(&resolve(&path, reader));
        let tail_at = text[path_at..].find(['?', '#']).map_or(text.len(), |at| path_at + at);
        text += &decode(tail);
        Self { text, path: path_at, tail: tail_at }
    }
}

fn normal_host(authority: &str, scheme: &str, web_port: Option<u16>) -> String {
    let Some(default_port) = web_port else {
        let host = decode(authority).to_lowercase();
        return if scheme == "file:" && host == "localhost" { String::new() } else { host };
    };
    let address = decode(authority.rsplit('@').next().unwrap_or_default()).to_lowercase();
    let (host, port) = match address.rsplit_once(':').map(|(host, port)| (host, port.parse(), port))
    {
        Some((host, Ok(port), _)) => (host, port),
        Some((host, _, "")) => (host, default_port),
        _ => (address.as_str(), default_port),
    };
    let host = host.trim_end_matches('.');
    if port == default_port { host.to_owned() } else { format!("{host}:{port}") }
}

/// Removes dot segments and doubled slashes.
fn resolve(path: &str, reader: Reader) -> String {
    let mut kept = Vec::new();
    let mut is_folder = false;
    for segment in path.split('/') {
        let decoded = decode(segment);
        is_folder = matches!(&*decoded, "" | "." | "..");
        match &*decoded {
            ".." => drop(kept.pop()),
            "." => {}
            "" if !reader.empty_segments_count => {}
            _ => kept.push(segment),
        }
    }
    kept.retain(|segment| !segment.is_empty());
    let root = if path.starts_with('/') { "/" } else { "" };
    let end = if is_folder && !kept.is_empty() { "/" } else { "" };
    format!("{root}{}{end}", kept.join("/"))
}

fn decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}
