//! Lays out lines. All text enters through `one_line` or `spelled_out`, so the only escapes are
//! those added here.

use textwrap::{Options, WordSplitter, core::display_width};

use crate::text::{clip, cut, one_line, spelled_out};

pub(super) const WIDTH: usize = 100;
const LEAST_WIDTH: usize = 40;
pub(super) const LABEL_WIDTH: usize = 10;
/// Where one piece of text is cut: six lines or so.
const MOST_COLUMNS: usize = 500;

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    pub colour: bool,
    /// The terminal's width. None in a file or a pipe.
    pub columns: Option<usize>,
}

impl Style {
    pub const PLAIN: Self = Self { colour: false, columns: None };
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

    /// Where prose is wrapped.
    pub fn width(&self) -> usize {
        self.style.columns.map_or(WIDTH, |columns| columns.clamp(LEAST_WIDTH, WIDTH))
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

    /// A title, with a remark beside it or, for want of room, under it.
    pub fn heading(&mut self, (tone, title): (Tone, &str), remark: &str) {
        if display_width(title) + 2 + display_width(remark) <= self.width() {
            return self.line(0, &[(tone, title), (Tone::Faint, remark)]);
        }
        self.paragraph(0, tone, title);
        self.paragraph(0, Tone::Faint, remark);
    }

    /// Cells that are padded to `widths`. One that has no width stays whole.
    pub fn row(&mut self, cells: &[(Tone, &str)], widths: &[usize]) {
        let mut row = String::new();
        for (index, &(tone, text)) in cells.iter().enumerate() {
            let width = widths.get(index).copied();
            let text = width.map_or_else(|| one_line(text), |width| clip(text, width));
            let padding = width.unwrap_or(0).saturating_sub(display_width(&text));
            row += &format!("{}{:padding$}  ", self.paint(tone, &text), "");
        }
        self.text += &format!("{}\n", row.trim_end());
    }

    /// One line with its spaces kept, however long.
    pub fn verbatim(&mut self, indent: usize, tone: Tone, line: &str) {
        let line = self.paint(tone, &spelled_out(line).replace('\n', " "));
        self.text += &format!("{:indent$}{line}\n", "");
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

    /// A field that takes at most so many lines.
    pub fn brief(&mut self, label: (Tone, &'static str), tone: Tone, text: &str, lines: usize) {
        let columns = self.width() - LABEL_WIDTH;
        let text = clip(text, MOST_COLUMNS);
        let wrapped = textwrap::wrap(&text, wrapping(columns));
        let (whole, rest) = wrapped.split_at(wrapped.len().min(lines) - 1);
        let last = clip(&rest.join(" "), columns);
        for (index, line) in whole.iter().map(|line| &**line).chain([&*last]).enumerate() {
            self.toned_field(0, if index == 0 { label } else { (Tone::Plain, "") }, tone, line);
        }
    }

    /// Numbered source lines without their common indentation, and with one of them marked.
    pub fn listing(&mut self, lines: &[(u32, &str)], (mark, marked): (char, u32)) {
        let code = lines.iter().map(|(_, line)| spelled_out(line).replace('\t', "    ") + "\n");
        let code = textwrap::dedent(&code.collect::<String>());
        let digits = lines.last().map_or(0, |(number, _)| number.to_string().len());
        for (&(number, _), line) in lines.iter().zip(code.lines()) {
            let (mark, margin, tone) = match number == marked {
                true => (mark, Tone::Bad, Tone::Strong),
                false => (' ', Tone::Faint, Tone::Plain),
            };
            let mut gutter = format!("{mark} {number:digits$}");
            // The marked line may take a second row, since its end is as likely to be at fault.
            let (line, columns) = (line.trim_end(), self.width() - LABEL_WIDTH);
            let rows = match number == marked {
                true => textwrap::wrap(line, wrapping(columns)),
                false => vec![line.into()],
            };
            let rest = rows.get(1..).filter(|rest| !rest.is_empty());
            let rest = rest.map(|rest| format!("        {}", rest.join(" ")));
            for row in rows.first().map(ToString::to_string).into_iter().chain(rest) {
                let left = self.paint(margin, &format!("{gutter:>0$} │", LABEL_WIDTH - 3));
                let row = format!("{left} {}", self.paint(tone, &cut(row, columns)));
                self.text += &format!("{}\n", row.trim_end());
                gutter.clear();
            }
        }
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
        let options = wrapping(self.width() - margin);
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

fn wrapping(columns: usize) -> Options<'static> {
    Options::new(columns).word_splitter(WordSplitter::NoHyphenation)
}
