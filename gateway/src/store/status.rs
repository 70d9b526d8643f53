//! Running gateways, and summaries of the state.
