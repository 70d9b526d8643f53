//! Puts a message of one revision in the terms of another. Between equals nothing is touched.

use std::borrow::Cow;

use super::meta::{self, Profile};
use super::{Json, Listing, Object, Request, Response, Revision, RpcError, code};

/// Where a value goes that an earlier revision accepts only inside an object.
const WRAPPER_KEY: &str = "result";

/// Questions in one round.
pub const MAX_INPUT_REQUESTS: usize = 64;

/// Makes a request, from `client` or from the gateway on its behalf, fit for a server of `revision`.
pub fn request_for_server(request: &mut Cow<Request>, client: &Profile, revision: Revision) {
    if !revision.is_stateless() {
        let keys =
            [meta::PROTOCOL_VERSION, meta::CLIENT_CAPABILITIES, meta::CLIENT_INFO, meta::LOG_LEVEL];
        if keys.iter().any(|key| request.meta().get(key).is_some()) {
            remove_from_meta(&mut request.to_mut().params, &keys);
        }
        return;
    }
    if client.revision.is_stateless() && request.meta().has(meta::PROTOCOL_VERSION) {
        return;
    }
    let request = request.to_mut();
    request.params.remove("task");
    request.params.edit("_meta", |fields| {
        fields.set(meta::PROTOCOL_VERSION, revision.as_str());
        fields.set(meta::CLIENT_CAPABILITIES, client.bridged_capabilities());
        if let Some(info) = &client.info {
            fields.set(meta::CLIENT_INFO, info.clone());
        }
        if let Some(level) = client.log_level {
            fields.set(meta::LOG_LEVEL, level.as_str());
        }
    });
}

/// Leaves no empty `_meta` behind.
pub fn remove_from_meta(object: &mut Object, keys: &[&str]) {
    let Some(mut fields) = object.object("_meta") else { return };
    if keys.iter().filter_map(|key| fields.remove(key)).count() > 0 {
        if fields.is_empty() {
            object.remove("_meta");
        } else {
            object.set("_meta", fields);
        }
    }
}

/// Gives a response from a session-based server, or from the gateway, what a stateless client needs.
pub fn response_for_stateless(
    method: &str,
    response: Response,
    server_info: impl FnOnce() -> Json,
) -> Response {
    let mut result = match response.open() {
        Ok(result) if !result.has("resultType") => result,
        Err(error)
            if error.code == code::RESOURCE_NOT_FOUND
                || error.code == code::URL_ELICITATION_REQUIRED =>
        {
            return RpcError { code: code::INVALID_PARAMS, ..error }.into();
        }
        _ => return response,
    };
    result.set("resultType", "complete");
    if matches!(method, "server/discover" | "resources/read")
        || Listing::from_method(method).is_some()
    {
        result.set("ttlMs", result.get("ttlMs").cloned().unwrap_or_else(|| Json::of(&0)));
        result.set("cacheScope", "private");
    }
    result.edit("_meta", |fields| fields.set(meta::SERVER_INFO, server_info()));
    response.with_result(result)
}

/// Takes out of a newer server's response what a session-based client would choke on.
pub fn response_for_session(
    method: &str,
    response: Response,
    client: Revision,
    server: Revision,
) -> Response {
    if server <= client {
        return response;
    }
    let Ok(mut result) = response.open() else { return response };
    if server.is_stateless() {
        for key in ["resultType", "ttlMs", "cacheScope"] {
            result.remove(key);
        }
        remove_from_meta(&mut result, &[meta::SERVER_INFO]);
    }
    let lacks_content_types = client < Revision::V2025_06_18;
    match method {
        "tools/list" => edit_each(&mut result, "tools", drop_unusable_output_schema),
        "prompts/get" if lacks_content_types => edit_each(&mut result, "messages", |message| {
            if message.object("content").is_some() {
                message.edit("content", |content| downgrade(content, client));
            }
        }),
        "tools/call" => {
            if lacks_content_types {
                edit_each(&mut result, "content", |content| downgrade(content, client));
            }
            if let Some(value) = result.get("structuredContent").filter(|value| !value.is_object())
            {
                result.set("structuredContent", Object::default().with(WRAPPER_KEY, value.clone()));
            }
        }
        _ => {}
    }
    response.with_result(result)
}

fn edit_each(parent: &mut Object, key: &str, change: impl Fn(&mut Object)) {
    let Some(Ok(elements)) = parent.get(key).map(Json::elements) else { return };
    let edit = |element: Json| match element.object() {
        Ok(mut object) => {
            change(&mut object);
            object.into()
        }
        Err(_) => element,
    };
    parent.set(key, Json::array(elements.into_iter().map(edit)));
}

/// Only a schema for an object is accepted, and wrapping another would break its references.
fn drop_unusable_output_schema(tool: &mut Object) {
    if tool
        .object("outputSchema")
        .is_none_or(|schema| schema.text("type").as_deref() != Some("object"))
    {
        tool.remove("outputSchema");
    }
}

fn downgrade(content: &mut Object, client: Revision) {
    let field = |key| content.text(key).unwrap_or_default();
    let text = match &*field("type") {
        "audio" if client < Revision::V2025_03_26 => {
            format!("[Audio ({}) that this client cannot take]", field("mimeType"))
        }
        "resource_link" if client < Revision::V2025_06_18 => {
            format!("[Resource {}: {}]", field("name"), field("uri"))
        }
        _ => return,
    };
    *content = Object::default().with("type", "text").with("text", text.as_str());
}

/// One of a result's `inputRequests`, as the request that a session-based client expects.
pub fn input_request_for_session(key: &str, input: &Json) -> Result<Request, RpcError> {
    let input = input.object()?;
    let mut params = input.object("params").unwrap_or_default();
    if params.text("mode").as_deref() == Some("url") && !params.has("elicitationId") {
        params.set("elicitationId", key);
    }
    Ok(Request::new(&input.text("method").unwrap_or_default(), params))
}

/// A server's request, as an entry of `inputRequests`.
pub fn input_request_for_stateless(method: &str, mut params: Object) -> Json {
    params.remove("elicitationId");
    Object::default().with("method", method).with("params", params).into()
}

/// The `inputRequests` that stand for a session-based server's "visit these URLs, then try again".
pub fn url_elicitations(error: &RpcError) -> Option<Object> {
    let data = error
        .data
        .as_ref()
        .filter(|_| error.code == code::URL_ELICITATION_REQUIRED)?
        .object()
        .ok()?;
    let mut requests = Object::default();
    for (index, params) in
        data.get("elicitations")?.elements().ok()?.iter().take(MAX_INPUT_REQUESTS).enumerate()
    {
        requests.set(
            &format!("url-{index}"),
            input_request_for_stateless("elicitation/create", params.object().ok()?),
        );
    }
    Some(requests)
}

pub fn input_required(requests: Object) -> Response {
    Response::success(
        Object::default().with("resultType", "input_required").with("inputRequests", requests),
    )
}
