//! Holds a call until a person has decided.

use std::sync::Arc;

use super::Gateway;

#[derive(Default)]
pub(super) struct Waiting {}

pub(super) fn start(_gateway: &Arc<Gateway>) {}
