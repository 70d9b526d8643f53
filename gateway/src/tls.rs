//! The TLS settings that every connection starts from.

use std::sync::Arc;

use rustls::{ClientConfig, ConfigBuilder, WantsVerifier};

pub fn client() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .expect("the provider supports the default versions")
}
