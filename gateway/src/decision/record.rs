//! What the audit log keeps of a call.

use crate::config::audit::AuditConfig;
use crate::digest::{Hashed, sha256};
use crate::plugin::{Call, Category, Kind};
use crate::protocol::Object;
use crate::store::{AuditRow, Outcome};

pub(super) fn audit_row(call: &Call, arguments: Option<&Object>, audit: &AuditConfig) -> AuditRow {
    AuditRow {
        time: call.time,
        call: call.id.clone(),
        grant: call.grant.clone(),
        session: call.session.clone(),
        server: call.server.clone(),
        kind: match call.kind {
            Kind::Tool => "tool",
            Kind::Resource => "resource",
            Kind::Prompt => "prompt",
        },
        name: call.name.clone(),
        category: category_name(call.category),
        classified: category_name(call.classified),
        argument_names: arguments
            .into_iter()
            .flat_map(Object::iter)
            .map(|(name, _)| name.into())
            .collect(),
        arguments_digest: sha256(&call.arguments),
        outcome: Outcome::Allowed,
        cause: None,
        definition_digest: call.definition.as_ref().map(Hashed::digest),
        arguments: audit.values.then(|| call.arguments.clone()),
        claims: audit.claims.then(|| call.claims.clone()),
        approval: None,
        approver: None,
        definition: call.definition.as_ref().map(Hashed::text),
        rulings: Vec::new(),
        shadow_charges: Vec::new(),
        given_arguments: None,
        is_completion: false,
    }
}

pub(super) fn category_name(category: Category) -> &'static str {
    match category {
        Category::Read => "read",
        Category::Write => "write",
        Category::Execute => "execute",
        Category::Destructive => "destructive",
        Category::Financial => "financial",
    }
}
