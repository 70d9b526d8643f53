//! Stands in where there is neither Linux nor macOS, so that a sandboxed server does not start.

use std::ffi::OsString;
use std::io;

use super::reach::Reach;

const REASON: &str = "only Linux and macOS have one";

pub fn check() -> Result<(), String> {
    Err(REASON.into())
}

pub fn shortfall() -> Option<&'static str> {
    None
}

pub enum Rules {}

impl Rules {
    pub fn new(_: &Reach) -> io::Result<Self> {
        Err(io::Error::other(REASON))
    }

    pub fn wrap(&self, _: Vec<OsString>) -> Vec<OsString> {
        match *self {}
    }

    pub fn enforce(&self, _: &mut tokio::process::Command) {
        match *self {}
    }
}
