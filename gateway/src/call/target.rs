//! Reads from a request which tool, resource or prompt it uses.

use bytestring::ByteString;
use wicket_host::Kind;
use wicket_protocol::{Json, Listing, Object, Request, RpcError};

use wicket_decision::Purpose;

/// Names are copied into plugins and tables. This leaves room for a `data:` URI.
const MAX_NAME_BYTES: usize = 64 << 10;

pub struct Target {
    pub kind: Kind,
    pub name: ByteString,
    pub arguments: Json,
    pub purpose: Purpose,
}

impl Target {
    pub fn of(request: &Request) -> Result<Self, RpcError> {
        let params = &request.params;
        let (kind, name, arguments) = match request.method() {
            "tools/call" => (Kind::Tool, name_in(params, "name")?, arguments_in(params)?),
            "prompts/get" => (Kind::Prompt, name_in(params, "name")?, arguments_in(params)?),
            "completion/complete" => return Self::of_completion(params),
            "resources/read" | "resources/subscribe" => {
                (Kind::Resource, name_in(params, "uri")?, Json::EMPTY_OBJECT)
            }
            other => {
                let (name, arguments) = (other.into(), params.to_json());
                return Ok(Self { kind: Kind::Tool, name, arguments, purpose: Purpose::Method });
            }
        };
        Ok(Self { kind, name, arguments, purpose: Purpose::Use })
    }

    fn of_completion(params: &Object) -> Result<Self, RpcError> {
        params.refuse_other_cases(&["context", "argument"])?;
        let part = |key, read: &[&str]| {
            let part = params.object(key).unwrap_or_default();
            part.refuse_other_cases(read).map(|()| part)
        };
        let reference = part("ref", &["type", "name", "uri"])?;
        let (kind, key) = match reference.text("type").as_deref() {
            Some("ref/prompt") if !reference.has("uri") => (Kind::Prompt, "name"),
            Some("ref/resource") if !reference.has("name") => (Kind::Resource, "uri"),
            _ => {
                return Err(RpcError::invalid_params(
                    "ref must name either a prompt or a resource",
                ));
            }
        };
        let mut arguments = arguments_in(&part("context", &["arguments"])?)?.object()?;
        let typed = part("argument", &["name", "value"])?;
        if let (Some(name), Some(value)) = (typed.text("name"), typed.get("value")) {
            arguments.set(&name, value.clone());
        }
        Ok(Self {
            kind,
            name: name_in(&reference, key)?,
            arguments: arguments.into(),
            purpose: Purpose::Complete,
        })
    }

    /// The list that has its definition.
    pub fn listing(&self) -> Listing {
        match (self.kind, self.purpose) {
            (Kind::Tool, _) => Listing::Tools,
            (Kind::Prompt, _) => Listing::Prompts,
            (Kind::Resource, Purpose::Complete) => Listing::Templates,
            (Kind::Resource, _) => Listing::Resources,
        }
    }

    /// Gives a tool or prompt the server's own name, here and in the request alike.
    pub fn rename(&mut self, request: &mut Request, name: &str) {
        if self.purpose == Purpose::Complete {
            request.params.edit("ref", |reference| reference.set("name", name));
        } else {
            request.params.set("name", name);
        }
        self.name = name.into();
    }
}

pub fn name_in(params: &Object, key: &str) -> Result<ByteString, RpcError> {
    // A server written in C would stop reading the name at a NUL.
    params.text(key).filter(|name| name.len() <= MAX_NAME_BYTES && !name.contains('\0')).ok_or_else(
        || {
            RpcError::invalid_params(format!(
                "{key} must be a string of up to {MAX_NAME_BYTES} bytes, without NUL"
            ))
        },
    )
}

fn arguments_in(params: &Object) -> Result<Json, RpcError> {
    match params.get("arguments").filter(|arguments| !arguments.is_null()) {
        Some(arguments) if arguments.is_object() => Ok(arguments.clone()),
        Some(_) => Err(RpcError::invalid_params("arguments must be an object")),
        None => Ok(Json::EMPTY_OBJECT),
    }
}
