//! Requests through `wasi:http`.

use std::io::{Read, Write};

use serde_json::{Value, json};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    Fields, FutureIncomingResponse, IncomingResponse, Method, OutgoingBody, OutgoingRequest,
    RequestOptions, Scheme,
};

pub fn send(step: &Value) -> Result<FutureIncomingResponse, String> {
    let text = |option: &str| step[option].as_str();
    let headers = Fields::new();
    for (name, value) in step["headers"].as_object().into_iter().flatten() {
        let value = value.as_str().unwrap_or_default();
        headers.append(name, value.as_bytes()).map_err(debug)?;
    }
    let request = OutgoingRequest::new(headers);
    let scheme = if step["tls"] == true { Scheme::Https } else { Scheme::Http };
    request.set_scheme(Some(&scheme)).map_err(debug)?;
    request.set_method(&Method::Other(text("method").unwrap_or("GET").into())).map_err(debug)?;
    request.set_path_with_query(text("path").or(Some("/"))).map_err(|()| "invalid path")?;
    request.set_authority(text("address")).map_err(|()| "invalid address")?;
    let options = RequestOptions::new();
    options.set_first_byte_timeout(step["ms"].as_u64().map(|ms| ms * 1_000_000)).map_err(debug)?;

    let body = request.body().map_err(debug)?;
    let pending = outgoing_handler::handle(request, Some(options)).map_err(debug)?;
    let content = text("body").unwrap_or_default();
    let content = content.repeat(step["repeat"].as_u64().unwrap_or(1) as usize);
    // If the request has been refused, the response says why.
    let _ = body.write().map_err(debug)?.write_all(content.as_bytes());
    let _ = OutgoingBody::finish(body, None);
    Ok(pending)
}

pub fn receive(step: &Value) -> Result<IncomingResponse, String> {
    let pending = send(step)?;
    pending.subscribe().block();
    pending.get().expect("it is ready").expect("it is taken once").map_err(debug)
}

pub fn fetch(step: &Value) -> Result<Value, String> {
    let response = receive(step)?;
    let body = response.consume().map_err(debug)?;
    let mut text = String::new();
    body.stream().map_err(debug)?.read_to_string(&mut text).map_err(debug)?;
    Ok(json!({"status": response.status(), "body": text}))
}

fn debug(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}
