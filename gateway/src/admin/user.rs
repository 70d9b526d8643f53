//! Who a request to the API is from.

use wicket_store::admins::{ACTOR_PREFIX, Admin, Role};

use crate::auth::sign_in::Person;
use crate::config::sign_in::SignInConfig;

pub struct User {
    pub name: String,
    /// For the audit log.
    pub actor: String,
    /// None for a person in no role's group.
    pub role: Option<Role>,
    /// A viewer and an admin do, even one who is an approver too.
    pub sees_all_calls: bool,
    /// Present if they signed in by OpenID Connect.
    pub person: Option<Person>,
}

impl User {
    pub fn admin(Admin { name, role, .. }: Admin) -> Self {
        let sees_all_calls = role != Role::Approver;
        Self {
            actor: format!("{ACTOR_PREFIX}{name}"),
            name,
            role: Some(role),
            sees_all_calls,
            person: None,
        }
    }

    /// The role is not stored, so that a change of the configuration holds at once.
    pub fn person(person: Person, config: &SignInConfig) -> Self {
        Self {
            name: person.name.clone(),
            actor: person.caller.clone(),
            role: config.role_of(&person.groups),
            sees_all_calls: [Role::Viewer, Role::Admin]
                .into_iter()
                .any(|role| config.gives(role, &person.groups)),
            person: Some(person),
        }
    }
}
