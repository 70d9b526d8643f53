//! Names that include their server's, as an operator may copy them from a client or a log.

use sha2::{Digest, Sha256};

/// As in the gateway, which shortens a longer name.
const MAX_NAME_CHARS: usize = 64;

/// Each way to write `name` with its server, after the separator that it uses. A pattern without
/// that separator is not meant for it: `s*` is not about every tool of `shop`.
pub fn qualified_names(server: &str, name: &str) -> Vec<(&'static str, String)> {
    let whole = format!("{server}__{name}");
    let shortened = (whole.chars().count() > MAX_NAME_CHARS).then(|| {
        let digest: String =
            Sha256::digest(name)[..5].iter().map(|byte| format!("{byte:02x}")).collect();
        ("__", format!("{whole:.*}_{digest}", MAX_NAME_CHARS - digest.len() - 1))
    });
    [("__", whole), ("/", format!("{server}/{name}"))].into_iter().chain(shortened).collect()
}
