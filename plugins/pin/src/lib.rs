//! The built-in plugin that refuses tools whose definitions have changed.
