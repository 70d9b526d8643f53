//! A terminal that gives each key at once.

use std::io::{self, IsTerminal, Write, stdin, stdout};

use anyhow::{Context, ensure};
use rustix::termios::{
    self, InputModes, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios,
};

/// How long a read waits, in tenths of a second. A key that is held down repeats faster.
const PAUSE_TENTHS: u8 = 2;
const MARK_PASTES: &str = "\x1b[?2004h";
const STOP_MARKING_PASTES: &str = "\x1b[?2004l";
const USUAL_WIDTH: usize = 80;
/// Starts the rest of a line that is too long.
const CONTINUED: &str = "      ↪ ";

/// Puts the terminal back as it was when dropped.
pub struct RawMode(Termios);

impl RawMode {
    pub fn enter() -> anyhow::Result<Self> {
        ensure!(
            stdin().is_terminal() && stdout().is_terminal(),
            "`wicket approvals watch` needs a terminal for its input and output; \
             without one, use `wicket approvals list`, `approve` and `deny`"
        );
        let before = Self(termios::tcgetattr(stdin()).context("cannot read the terminal")?);
        let mut raw = before.0.clone();
        // Without ISIG, Ctrl-Z cannot hand the shell a terminal in this mode.
        raw.local_modes -=
            LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG | LocalModes::IEXTEN;
        raw.input_modes -= InputModes::IXON;
        raw.special_codes[SpecialCodeIndex::VMIN] = 0;
        raw.special_codes[SpecialCodeIndex::VTIME] = PAUSE_TENTHS;
        termios::tcsetattr(stdin(), OptionalActions::Now, &raw)
            .context("cannot set the terminal up")?;
        write(MARK_PASTES)?;
        Ok(before)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // Keys that were meant for us must not reach the shell.
        let _ = termios::tcflush(stdin(), QueueSelector::IFlush);
        let _ = termios::tcsetattr(stdin(), OptionalActions::Now, &self.0);
        let _ = write(&format!("{STOP_MARKING_PASTES}\n"));
    }
}

/// What has come in. Empty after a pause in which nothing did.
pub async fn read() -> anyhow::Result<Vec<u8>> {
    let reading = tokio::task::spawn_blocking(|| {
        let mut bytes = [0; 1024];
        let count = rustix::io::retry_on_intr(|| rustix::io::read(stdin(), &mut bytes))?;
        // A terminal that has hung up reads as empty too.
        termios::tcgetattr(stdin()).map(|_| bytes[..count].to_vec())
    });
    reading.await?.context("cannot read the terminal")
}

pub fn write(text: &str) -> io::Result<()> {
    let mut out = stdout().lock();
    out.write_all(text.as_bytes())?;
    out.flush()
}

/// Breaks long lines itself: where the terminal did, padded text could start a line of its own.
pub fn write_lines(lines: &[impl AsRef<str>]) -> io::Result<()> {
    let columns = termios::tcgetwinsize(stdout()).map_or(0, |size| size.ws_col.into());
    let width = if columns == 0 { USUAL_WIDTH } else { columns };
    write(&lines.iter().map(|line| fold(line.as_ref(), width) + "\n").collect::<String>())
}

fn fold(line: &str, width: usize) -> String {
    // No character is wider than this says.
    let columns = |c: char| if c.is_ascii() { 1 } else { 2 };
    let (mut folded, mut used) = (String::new(), 0);
    for c in line.chars() {
        if used + columns(c) > width {
            folded.extend(["\n", CONTINUED]);
            used = CONTINUED.chars().map(columns).sum();
        }
        folded.push(c);
        used += columns(c);
    }
    folded
}
