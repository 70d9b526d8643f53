//! Turns the operator's files and flags into a checked [`Config`].

mod model;

pub use model::*;
