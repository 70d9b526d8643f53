//! The work behind the commands that serve no client.

pub mod authoring;
pub mod demo;
pub mod guards;
pub mod policy;
pub mod replay;
pub mod scan;
pub mod test;
