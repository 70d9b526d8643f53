//! The reader of a reply's body, with stand-ins for the errors that it reports.

#[path = "../../gateway/src/upstream/http/plain/framing.rs"]
mod framing;

pub use framing::{Framing, Step};

#[derive(Debug, PartialEq)]
pub struct Failure(String);

fn malformed(what: impl std::fmt::Display) -> Failure {
    Failure(what.to_string())
}
