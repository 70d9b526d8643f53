//! Prints data for people and for programs.

use std::io::{self, ErrorKind, Write};

use serde::Serialize;
pub use wicket_base::text::json_line;
use wicket_base::text::visible;

/// Prints a line. A reader that has seen enough and gone, as `head` does, ends the command quietly.
pub fn print(text: impl AsRef<str>) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", text.as_ref()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        written => written,
    }
}

/// Prints one line of JSON, which is safe to show in a terminal too.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    print(json_line(value)?)
}

/// Lines up the cells, with what could steer a terminal spelled out.
pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut lines: Vec<Vec<String>> = vec![header.iter().map(|&title| title.into()).collect()];
    lines.extend(rows.into_iter().map(|row| row.iter().map(|cell| visible(cell)).collect()));
    let width = |column: usize| {
        let cells = lines.iter().filter_map(|line| line.get(column));
        cells.map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let lay_out = |line: &Vec<String>| {
        let cells = line.iter().zip(&widths).map(|(cell, &width)| {
            format!("{cell}{}", " ".repeat(width - cell.chars().count() + 2))
        });
        cells.collect::<String>().trim_end().to_owned()
    };
    lines.iter().map(lay_out).collect::<Vec<_>>().join("\n")
}
