//! The JSON-RPC errors that the gateway itself gives.

use super::{Json, Object};

pub mod code {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL_ERROR: i64 = -32603;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    /// Session-based revisions only.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    /// Session-based revisions only.
    pub const URL_ELICITATION_REQUIRED: i64 = -32042;
    /// Wicket's own, outside the range that JSON-RPC reserves.
    pub const POLICY_DENIED: i64 = -31000;
    /// Wicket's own: it is at a cap or is stopping, and the request did not run.
    pub const UNAVAILABLE: i64 = -31001;
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Option<Json>,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_REQUEST, message)
    }

    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(code::INTERNAL_ERROR, message)
    }

    pub fn method_not_found(method: &str) -> Self {
        Self::new(code::METHOD_NOT_FOUND, format!("Method not found: {method:.100}"))
    }

    pub fn with_data(self, data: impl Into<Json>) -> Self {
        Self { data: Some(data.into()), ..self }
    }

    pub(super) fn into_object(self) -> Object {
        let error = Object::default()
            .with("code", Json::of(&self.code))
            .with("message", self.message.as_str());
        match self.data {
            Some(data) => error.with("data", data),
            None => error,
        }
    }
}
