//! Named tokens, and what each may use.
