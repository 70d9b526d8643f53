//! The TLS settings that every connection starts from.

use std::sync::Arc;

use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};

pub fn client() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions")
}
