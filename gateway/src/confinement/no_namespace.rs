//! Stands in for `namespace` where there is no Linux.

use std::ffi::CString;
use std::io;

use super::layout::Layout;

pub enum Namespace {}

impl Namespace {
    pub fn create() -> io::Result<Self> {
        Err(io::Error::other("only Linux has them"))
    }

    pub fn cover(&self, _: &Layout) -> io::Result<()> {
        match *self {}
    }

    pub fn enter(&self, _: &mut tokio::process::Command, _: CString) {
        match *self {}
    }
}
