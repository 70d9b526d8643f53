//! The work behind the commands that serve no client.

pub mod approval_text;
pub mod authoring;
pub mod clients;
pub mod demo;
pub mod doctor;
pub mod files;
pub mod guards;
pub mod init;
pub mod policy;
pub mod replay;
pub mod scan;
pub mod test;
