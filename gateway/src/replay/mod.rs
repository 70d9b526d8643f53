//! Runs recorded calls through another configuration.
