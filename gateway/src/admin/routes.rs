//! The routes of the API, and the role that each needs.

use bytes::Bytes;
use http::Method;
use percent_encoding::percent_decode_str;

use super::{
    Answer, Asked, Problem, activity, approvals, grants, plugins, servers, session, trying,
};
use crate::protocol::Json;
use crate::store::admins::Role;

pub async fn answer(asked: &Asked, method: &Method, path: &str) -> Answer {
    let parts: Vec<_> =
        path.split('/').skip(2).map(|part| percent_decode_str(part).decode_utf8_lossy()).collect();
    let parts: Vec<&str> = parts.iter().map(|part| &**part).collect();
    let needed = match (method.as_str(), &*parts) {
        ("GET", _) | (_, ["servers", _, "check"]) => Role::Viewer,
        (_, ["approvals", ..] | ["try"]) => Role::Approver,
        _ => Role::Admin,
    };
    if asked.admin.role < needed {
        let (name, has) = (&asked.admin.name, asked.admin.role.as_str());
        return Err(Problem::forbidden(format!(
            "this needs the role {}, and {name} has the role {has}",
            needed.as_str()
        )));
    }
    match (method.as_str(), &*parts) {
        ("GET", ["session"]) => Ok(session::describe(&asked.admin)),
        ("GET", ["queue"]) => approvals::queue(asked).await,
        ("GET", ["approvals"]) => approvals::list(asked).await,
        ("GET", ["approvals", id]) => approvals::show(asked, id).await,
        ("POST", ["approvals", id, "approve"]) => approvals::decide(asked, id, true).await,
        ("POST", ["approvals", id, "deny"]) => approvals::decide(asked, id, false).await,
        ("GET", ["grants"]) => grants::list(asked).await,
        ("POST", ["grants"]) => grants::create(asked).await,
        ("POST", ["grants", name, "rotate"]) => grants::rotate(asked, name).await,
        ("POST", ["grants", name, "revoke"]) => grants::revoke(asked, name).await,
        ("GET", ["activity"]) => activity::list(asked).await,
        ("GET", ["activity", "chart"]) => activity::chart(asked).await,
        ("GET", ["activity", id]) => activity::show(asked, id).await,
        ("GET", ["servers"]) => servers::list(asked).await,
        ("GET", ["servers", name]) => servers::show(asked, name).await,
        ("POST", ["servers", name, "check"]) => servers::check(asked, name).await,
        ("GET", ["plugins"]) => plugins::list(asked).await,
        ("POST", ["try"]) => trying::try_call(asked).await,
        ("GET", ["openapi.json"]) => {
            Json::parse(Bytes::from_static(include_bytes!("openapi.json")))
                .map_err(Problem::unavailable)
        }
        _ => Err(Problem::not_found(format!(
            "there is no such {method} route; see /api/openapi.json"
        ))),
    }
}
