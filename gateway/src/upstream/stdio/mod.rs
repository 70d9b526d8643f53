//! Servers that are child processes, spoken to on their standard input and output.

mod launcher;
mod pipe;
mod process;
pub mod processes;
mod traces;

pub(super) use launcher::Launcher;
pub(super) use pipe::Pipe;
pub use traces::Traces;
