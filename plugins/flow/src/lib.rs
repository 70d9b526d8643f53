//! The built-in plugin for rules across calls and servers.
