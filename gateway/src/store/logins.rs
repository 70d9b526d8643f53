//! The tokens with which the gateway signs in to servers.
