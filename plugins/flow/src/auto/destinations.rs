//! Takes apart an argument that says whom a call goes to.

use crate::text::{Address, Analysis};

/// Every destination that a server could take from `text`, such as `Ann <ann@a.example>, bob`.
pub fn in_text(text: &str) -> Vec<Address> {
    let mut found = Vec::new();
    for part in parts(text).into_iter().map(str::trim).filter(|part| !part.is_empty()) {
        let named = part.strip_suffix('>').and_then(|rest| rest.split_once('<'));
        match named.filter(|(_, address)| address.contains('@')) {
            Some((name, address)) => {
                // An address in the display name is one to some parsers, and a disguise to a person.
                let inner = Analysis::of_argument(name).addresses.into_iter();
                found.extend(inner.filter(|it| matches!(it, Address::Mail(_))));
                found.extend(parts(address).into_iter().map(Address::whole));
            }
            None if part.split_whitespace().all(|word| word.contains('@')) => {
                found.extend(part.split_whitespace().map(Address::whole));
            }
            None => found.push(Address::whole(part)),
        }
    }
    found
}

/// Splits at commas and semicolons outside quotation marks, and at every line's end.
fn parts(text: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let splits = |letter| {
        is_quoted ^= letter == '"';
        matches!(letter, '\n' | '\r') || matches!(letter, ',' | ';') && !is_quoted
    };
    text.split(splits).collect()
}
