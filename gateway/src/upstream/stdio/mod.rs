//! Servers that are child processes, spoken to on their standard input and output.

mod launcher;
mod pipe;
mod process;
mod traces;

pub(super) use launcher::Launcher;
pub(super) use pipe::Pipe;
pub use traces::Traces;
