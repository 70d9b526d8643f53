//! The built-in plugin that checks arguments against a tool's schema.
