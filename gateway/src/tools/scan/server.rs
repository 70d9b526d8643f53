//! One server's record.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wicket_base::digest::sha256;

use super::{Counts, Grade};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ServerRecord {
    pub name: String,
    /// Its command, the origin of its URL or the file of its tools, without secrets.
    pub source: String,
    /// The revision of MCP that it spoke.
    pub protocol: Option<String>,
    pub identity: Identity,
    pub auth: Auth,
    pub capabilities: Vec<String>,
    pub counts: Counts,
    pub score: Option<usize>,
    pub grade: Option<Grade>,
    /// Why its tools could not be listed.
    pub error: Option<Problem>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    pub claimed: Claimed,
    pub verified: Verified,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Claimed {
    pub name: Option<String>,
    pub version: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Verified {
    /// The name for which it showed a trusted certificate.
    pub tls_name: Option<String>,
    pub package: Option<Package>,
    pub tools_digest: Option<String>,
}

/// The installed package that the running program is a file of.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Package {
    pub ecosystem: String,
    pub name: String,
    pub version: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Auth {
    pub posture: Posture,
    /// The kinds of credentials that the scan had for it.
    pub credentials: Vec<String>,
    /// Whether its URL is https.
    pub encrypted: Option<bool>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Posture {
    /// A process with the rights of whoever starts it.
    Local,
    /// It listed its tools to a caller with no credentials.
    Open,
    /// It refused a caller with no credentials.
    Required,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Problem {
    pub message: String,
    /// The last lines that its process wrote there.
    pub stderr: Vec<String>,
}

/// The same for any order of the tools and of their keys.
pub fn digest(tools: &[Value]) -> String {
    let of_tool = |tool: &Value| {
        let mut tool = tool.clone();
        tool.sort_all_objects();
        sha256(serde_json::to_vec(&tool).unwrap_or_default())
    };
    let mut digests: Vec<_> = tools.iter().map(of_tool).collect();
    digests.sort_unstable();
    format!("sha256:{}", hex::encode(sha256(digests.concat())))
}

impl ServerRecord {
    /// The record in words, each with its label. The text is not yet escaped.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let Identity { claimed, verified } = &self.identity;
        let claims: Vec<_> = claimed.name.iter().chain(&claimed.version).cloned().collect();
        let tls = verified.tls_name.iter().map(|name| format!("TLS certificate for {name}"));
        let package = verified.package.iter().map(|Package { ecosystem, name, version }| {
            format!("installed {ecosystem} package {name} {version}")
        });
        let mut proofs: Vec<_> = tls.chain(package).collect();
        if proofs.is_empty() && !claims.is_empty() {
            proofs.push("nothing but its tools".into());
        }
        let facts = [
            ("source", self.source.clone()),
            ("claims", claims.join(" ")),
            ("verified", proofs.join(", ")),
            ("digest", verified.tools_digest.clone().unwrap_or_default()),
            ("auth", self.auth.describe()),
            ("protocol", self.protocol.clone().unwrap_or_default()),
            ("offers", self.capabilities.join(", ")),
        ];
        facts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }
}

impl Auth {
    fn describe(&self) -> String {
        let mut text = String::from(match self.posture {
            Posture::Local => "none: a local process",
            Posture::Open => "open: it lists its tools without credentials",
            Posture::Required => "required: it refuses a caller without credentials",
            Posture::Unknown => "not observed",
        });
        if !self.credentials.is_empty() {
            text += &format!("; given {}", self.credentials.join(", "));
        }
        if self.encrypted == Some(false) {
            text += "; not encrypted";
        }
        text
    }
}
