//! Calls that wait for a person.

pub struct Coverage {}
