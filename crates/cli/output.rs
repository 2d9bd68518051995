//! Results for people or for programs.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    os::fd::AsFd,
};

use anyhow::Result;
use crashlane_queue::{Style, printable};
use serde::Serialize;

#[derive(Clone, Copy)]
pub struct Output {
    json: bool,
    style: Style,
}

impl Output {
    pub fn new(json: bool) -> Self {
        let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        Self { json, style: Style { colour, columns: columns(io::stdout()) } }
    }

    /// Prints `result` as JSON, or else as `text` words it.
    pub fn print(self, result: &impl Serialize, text: impl FnOnce(Style) -> String) -> Result<()> {
        print_line(&if self.json {
            serde_json::to_string_pretty(result)?
        } else {
            text(self.style)
        })
    }
}

/// None unless `stream` is a terminal that knows its size.
pub fn columns(stream: impl AsFd) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

pub fn print_line(text: &str) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

/// Errors quote reports and runners, which must not drive the terminal.
pub fn report(error: &str) {
    eprintln!("error: {}", printable(error).trim_end());
}
