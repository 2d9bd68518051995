//! Results for people or for programs.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    os::fd::AsFd,
};

use anyhow::Result;
use crashlane_queue::Style;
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
            inert(&serde_json::to_string_pretty(result)?)
        } else {
            text(self.style)
        })
    }
}

/// None unless `stream` is a terminal that knows its size.
pub fn columns(stream: impl AsFd) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

/// JSON may hold C1 and bidi controls as they are, and a terminal would act on them.
pub fn inert(json: &str) -> String {
    let mut text = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                text += &format!("\\u{:04x}", u32::from(character));
            }
            _ => text.push(character),
        }
    }
    text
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
    crate::log::error(error);
}
