//! What the `cedar` and `rego` plugins share: reading a call, judging it as each kind of server
//! would read it, and placing an error in a policy's text.

pub mod approvers;
mod decision;
mod spellings;
pub mod text;
mod value;

pub use decision::{Answer, Ask, Decision, by_default};
pub use spellings::Words;
pub use value::{Reads, Value};
use wicket_sdk::{Call, Category};

pub fn category(call: &dyn Call) -> &'static str {
    match call.category() {
        Category::Read => "read",
        Category::Write => "write",
        Category::Execute => "execute",
        Category::Destructive => "destructive",
        Category::Financial => "financial",
    }
}

/// The subject of the caller's token, or else the grant.
pub fn subject(call: &dyn Call, claims: &Value) -> String {
    let subject = claims.get("sub").and_then(Value::as_str).filter(|it| !it.is_empty());
    subject.map_or_else(|| call.grant(), str::to_owned)
}
