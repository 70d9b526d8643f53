//! Checks the access tokens of an OAuth issuer.
