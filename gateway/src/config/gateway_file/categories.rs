//! A server's `categories`: the operator's word on what its tools can do.

use std::collections::HashMap;

use wicket_risk::Category;

use crate::config::ConfigError;
use crate::config::field::Section;

/// What the gateway shortens a longer `SERVER__TOOL` to, with a digest at the end.
const SHORTENED_CHARS: usize = 64;
const DIGEST_DIGITS: usize = 10;

/// By the server's own name for each tool.
pub(super) fn read(
    server: &str,
    section: &Section,
) -> Result<HashMap<String, Category>, ConfigError> {
    let mut categories = HashMap::new();
    for field in section.entries("categories")? {
        let (key, category) = (field.key, field.parse(parse_category)?);
        let own = without_server(server, key);
        let is_pattern = key.contains(['*', '?', ',']) || key.trim() != key;
        if is_pattern || own.is_some() && is_shortened(key) {
            return Err(field
                .key_error(format!("{key:?} is not one tool's name"))
                .help("write each name as the server lists it, without wildcards"));
        }
        // The tool's own name may start with its server's.
        for name in std::iter::once(key).chain(own) {
            if categories.insert(name.to_owned(), category).is_some_and(|other| other != category) {
                return Err(field
                    .key_error(format!("the tool {name:?} is given two categories"))
                    .help("keep one"));
            }
        }
    }
    Ok(categories)
}

fn without_server<'a>(server: &str, key: &'a str) -> Option<&'a str> {
    let (_, rest) = key
        .split_at_checked(server.len())
        .filter(|(start, _)| start.eq_ignore_ascii_case(server))?;
    rest.strip_prefix("__").or_else(|| rest.strip_prefix('/'))
}

fn is_shortened(key: &str) -> bool {
    let end = key.rsplit('_').next().unwrap_or_default();
    key.chars().count() == SHORTENED_CHARS
        && end.len() == DIGEST_DIGITS
        && end.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn parse_category(text: &str) -> Result<Category, String> {
    Category::parse(text)
        .ok_or_else(|| "write read, write, execute, destructive or financial".to_owned())
}
