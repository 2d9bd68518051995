//! Lays out lines. All text enters through `one_line`, so the only escapes are those added here.

use textwrap::{Options, WordSplitter};

use crate::text::{clip, one_line};

pub(super) const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 10;
/// Where one piece of text is cut: six lines or so.
const MOST_COLUMNS: usize = 500;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub colour: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Caution,
    Bad,
}

pub(super) struct Screen {
    style: Style,
    text: String,
}

impl Screen {
    pub fn new(style: Style) -> Self {
        Self { style, text: String::new() }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn gap(&mut self) {
        self.text.push('\n');
    }

    /// One line that is not wrapped.
    pub fn line(&mut self, indent: usize, parts: &[(Tone, &str)]) {
        let parts = parts.iter().filter(|(_, text)| !text.is_empty());
        let parts: Vec<_> = parts.map(|(tone, text)| self.paint(*tone, &one_line(text))).collect();
        self.text += &format!("{:indent$}{}\n", "", parts.join("  "));
    }

    pub fn paragraph(&mut self, indent: usize, tone: Tone, text: &str) {
        self.hang(indent, (Tone::Plain, ""), tone, text);
    }

    pub fn bullet(&mut self, indent: usize, tone: Tone, text: &str) {
        self.hang(indent, (Tone::Plain, "- "), tone, text);
    }

    pub fn field(&mut self, indent: usize, label: &'static str, text: &str) {
        self.toned_field(indent, (Tone::Faint, label), Tone::Plain, text);
    }

    /// Several texts under one label.
    pub fn fields(&mut self, indent: usize, label: &'static str, texts: &[impl AsRef<str>]) {
        for (index, text) in texts.iter().enumerate() {
            self.field(indent, if index == 0 { label } else { "" }, text.as_ref());
        }
    }

    pub fn toned_field(
        &mut self,
        indent: usize,
        label: (Tone, &'static str),
        tone: Tone,
        text: &str,
    ) {
        self.hang(indent, (label.0, &format!("{:LABEL_WIDTH$}", label.1)), tone, text);
    }

    /// More about the field above.
    pub fn remark(&mut self, tone: Tone, text: &str) {
        self.paragraph(LABEL_WIDTH + 2, tone, text);
    }

    /// A path, branch or URL: it stays whole, however long.
    pub fn copyable(&mut self, indent: usize, label: &'static str, text: Option<&str>) {
        if let Some(text) = text {
            let label = self.paint(Tone::Faint, &format!("{label:LABEL_WIDTH$}"));
            self.text += &format!("{:indent$}{label}{}\n", "", one_line(text));
        }
    }

    /// Wraps `text` to the right of `lead`.
    fn hang(&mut self, indent: usize, (lead_tone, lead): (Tone, &str), tone: Tone, text: &str) {
        let margin = indent + lead.len();
        let options = Options::new(WIDTH - margin).word_splitter(WordSplitter::NoHyphenation);
        let mut left = " ".repeat(indent) + &self.paint(lead_tone, lead);
        for line in textwrap::wrap(&clip(text, MOST_COLUMNS), options) {
            self.text += &format!("{left}{}\n", self.paint(tone, &line));
            left = " ".repeat(margin);
        }
    }

    fn paint(&self, tone: Tone, text: &str) -> String {
        let code = match tone {
            _ if !self.style.colour || text.trim().is_empty() => return text.to_owned(),
            Tone::Plain => return text.to_owned(),
            Tone::Strong => "1",
            Tone::Faint => "2",
            Tone::Good => "1;32",
            Tone::Caution => "1;33",
            Tone::Bad => "1;31",
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}
