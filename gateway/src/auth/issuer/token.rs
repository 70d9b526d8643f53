//! Checks one JWT. No error repeats any part of it.

use std::sync::Arc;

use bytestring::ByteString;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Header, Validation};
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use wicket_base::clock;
use wicket_store::grants::{SUBJECT_PREFIX, is_subject};

use super::key::Key;
use super::source::FetchError;
use crate::config::auth::OAuthConfig;

/// Holds a token that lists 200 groups, the most that common issuers put in.
const MAX_TOKEN: usize = 16 << 10;

/// Seconds that the issuer's clock may be ahead, for `nbf`. Expiry gets no such grace.
const CLOCK_SKEW: u64 = 60;

#[derive(Debug, thiserror::Error)]
pub enum TokenError {
    #[error("The bearer token is over {MAX_TOKEN} bytes long")]
    TooLong,
    #[error("The bearer token is neither a grant's nor a well-formed signed JWT")]
    Malformed,
    #[error("The token is signed with an algorithm that is not accepted")]
    Algorithm,
    #[error("The token has a critical header that is not understood")]
    Critical,
    #[error("The issuer has no key of the token's id and algorithm")]
    UnknownKey,
    #[error("The token's signature is not valid")]
    Signature,
    #[error("The token is from another issuer")]
    Issuer,
    #[error("The token has expired")]
    Expired,
    #[error("The token is not valid yet")]
    Early,
    #[error("The token has no usable {0} claim")]
    Claim(String),
    #[error("The token cannot be checked, because the issuer's keys cannot be fetched: {0}")]
    Unavailable(Arc<FetchError>),
}

/// What a token with a good signature, issuer and time says.
#[derive(Debug)]
pub struct Verified {
    pub issuer: Arc<str>,
    /// `oauth:SUBJECT`
    pub name: Arc<str>,
    pub claims: ByteString,
    pub audience: Vec<String>,
    pub scopes: Vec<String>,
    /// In milliseconds since the epoch.
    pub expires: u64,
    /// Cancelled when the key that signed it is no longer trusted.
    pub withdrawn: CancellationToken,
}

impl Verified {
    pub(super) fn holds(&self) -> bool {
        clock::now() < self.expires && !self.withdrawn.is_cancelled()
    }
}

/// A token that is worth a look at the keys.
pub(super) struct Presented<'a> {
    token: &'a str,
    header: Header,
    issuer: &'a str,
}

impl<'a> Presented<'a> {
    pub fn read(token: &'a str, config: &'a OAuthConfig) -> Result<Self, TokenError> {
        if token.len() > MAX_TOKEN {
            return Err(TokenError::TooLong);
        }
        let header = jsonwebtoken::decode_header(token).map_err(|_| TokenError::Malformed)?;
        if !config.algorithms.contains(&header.alg) {
            return Err(TokenError::Algorithm);
        }
        if header.crit.is_some() {
            return Err(TokenError::Critical);
        }
        Ok(Self { token, header, issuer: &config.issuer })
    }

    pub fn check(&self, keys: &[Arc<Key>]) -> Result<Verified, TokenError> {
        let mut validation = Validation::new(self.header.alg);
        validation.leeway = CLOCK_SKEW;
        validation.validate_nbf = true;
        validation.validate_aud = false;
        let mut failure = TokenError::UnknownKey;
        for key in keys.iter().filter(|key| key.may_have_signed(&self.header)) {
            let decoded = jsonwebtoken::decode::<Value>(self.token, &key.material, &validation);
            match decoded.map_err(|error| explain(error.into_kind())) {
                Ok(decoded) => return self.accept(&decoded.claims, key),
                Err(TokenError::Signature) => failure = TokenError::Signature,
                Err(error) => return Err(error),
            }
        }
        Err(failure)
    }

    fn accept(&self, claims: &Value, key: &Key) -> Result<Verified, TokenError> {
        let lacks = |claim: &str| TokenError::Claim(claim.to_owned());
        if claims["iss"].as_str() != Some(self.issuer) {
            return Err(TokenError::Issuer);
        }
        let expires = (claims["exp"].as_f64().ok_or_else(|| lacks("exp"))? * 1000.0) as u64;
        if expires <= clock::now() {
            return Err(TokenError::Expired);
        }
        let subject =
            claims["sub"].as_str().filter(|it| is_subject(it)).ok_or_else(|| lacks("sub"))?;
        let scopes = texts(&claims["scope"]).chain(texts(&claims["scp"]));
        Ok(Verified {
            issuer: self.issuer.into(),
            name: format!("{SUBJECT_PREFIX}{subject}").into(),
            claims: claims.to_string().into(),
            audience: texts(&claims["aud"]).map(Into::into).collect(),
            scopes: scopes.flat_map(|it| it.split(' ')).map(Into::into).collect(),
            expires,
            withdrawn: key.withdrawn.clone(),
        })
    }
}

/// A claim that is one string or a list of them.
fn texts(claim: &Value) -> impl Iterator<Item = &str> {
    let items = claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

fn explain(error: ErrorKind) -> TokenError {
    match error {
        ErrorKind::InvalidSignature => TokenError::Signature,
        ErrorKind::ExpiredSignature => TokenError::Expired,
        ErrorKind::ImmatureSignature => TokenError::Early,
        ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
            TokenError::Claim(claim)
        }
        _ => TokenError::Malformed,
    }
}
