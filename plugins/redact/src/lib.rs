//! The built-in plugin that masks secrets in results.
