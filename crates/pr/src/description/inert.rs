//! Makes crash text and model output inert on a forge.
//!
//! There are two layers. Markdown is escaped or fenced, so nothing renders as HTML, a link or an
//! image. Mentions, references and CI directives are found after rendering, or in the raw text, so
//! neither escapes nor fences stop them: a squash merge makes the whole description a commit
//! message. Those are split with a zero-width space, inside code too.

use std::sync::LazyLock;

use regex::Regex;

const ZERO_WIDTH_SPACE: &str = "\u{200b}";
const LINE_CHARS: usize = 600;
const PASSAGE_CHARS: usize = 4000;

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("patterns are constants")
}

/// Terminal colours, and control and invisible characters other than newline and tab.
static HIDDEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\x1b\[[0-9;]*m|[\p{Cc}\p{Cf}&&[^\n\t]]"));

/// Text that acts. Each alternative's one group ends where it is split.
static TRIGGER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)
          (@) \S                                       # mention, mail address
        | ([\#!&]) [0-9]                               # issue, merge request, epic
        | (&) [A-Za-z]+ ;                              # entity, which a title may decode
        | (?-u:\b) ((?i:gh)-) [0-9]                    # issue
        | (?-u:\b) ([A-Z][A-Z0-9_]*-) [0-9]            # tracker key
        | (?i: (\[) (?:issue|work_item|epic): )        # GitLab's other references
        | (?i: (\[) crash-fix/ )                       # another crash's ticket
        | (NO_) CI                                     # CI directive
        | (:) //                                       # link
        | (?i: (www) \. )                              # link
        | (?i: (\[) \s* (?:skip|ci|no|actions) )       # CI directive
        | (?i: (skip) -checks )                        # CI directive",
    )
});

static PLAIN_URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^https?://([A-Za-z0-9.-]{1,100})(:[0-9]{1,5})?/[A-Za-z0-9._~:/?&=%+,-]{0,500}$")
});
static CODE_SPAN: LazyLock<Regex> = LazyLock::new(|| pattern("`[^`]*[^` ][^`]*`"));
static FENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*```+[^`]*$"));

/// One visible line of at most `most` characters, not yet disarmed.
pub fn one_line(text: &str, most: usize) -> String {
    let visible = HIDDEN.replace_all(text, "");
    shortened(&visible.split_whitespace().collect::<Vec<_>>().join(" "), most)
}

/// One line for a place that is not Markdown, such as a title or a commit message.
pub fn plain(text: &str, most: usize) -> String {
    split_triggers(&one_line(text, most), ZERO_WIDTH_SPACE)
}

/// An inline code span.
pub fn code(text: &str) -> String {
    match plain(text, LINE_CHARS) {
        empty if empty.is_empty() => empty,
        text => format!("`{}`", text.replace('`', "'")),
    }
}

/// One line of Markdown, in which only `code` keeps its meaning.
pub fn prose(text: &str) -> String {
    inline(&plain(text, LINE_CHARS))
}

/// As [`prose`], cut after a word to at most `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let line = one_line(text, most);
    match line.strip_suffix('…').and_then(|cut| cut.rsplit_once(' ')) {
        Some((words, _)) if words.len() > most / 2 => prose(&format!("{words}…")),
        _ => prose(&line),
    }
}

/// A link that shows its host, if `url` is a plain web address; otherwise code.
pub fn link(url: &str) -> String {
    match PLAIN_URL.captures(url) {
        Some(parts) => format!("[on {}]({})", prose(&parts[1]), url.replace('&', "&amp;")),
        None => code(url),
    }
}

/// A block quote that keeps its paragraphs, lists, `code` and fenced code.
pub fn quote(text: &str) -> String {
    let text = shortened(HIDDEN.replace_all(text, "").trim(), PASSAGE_CHARS);
    let lines: Vec<&str> = text.lines().collect();
    let mut markdown = Vec::new();
    for (index, lines) in lines.split(|line| FENCE.is_match(line)).enumerate() {
        if index % 2 == 0 {
            markdown.extend(lines.iter().map(|line| inline(&plain(line, PASSAGE_CHARS))));
        } else {
            markdown.push(fenced(&lines.join("\n")));
        }
    }
    let quoted = |line| format!("> {line}").trim_end().to_owned();
    markdown.join("\n").lines().map(quoted).collect::<Vec<_>>().join("\n")
}

/// A code block. No line can close it, or start a quick action on a forge that overlooks fences.
pub fn fenced(text: &str) -> String {
    let text = split_triggers(&HIDDEN.replace_all(text, ""), ZERO_WIDTH_SPACE);
    let guarded = |line: &str| {
        let guard = if line.trim_start().starts_with(['`', '/']) { ZERO_WIDTH_SPACE } else { "" };
        format!("{guard}{line}\n")
    };
    format!("```text\n{}```", text.lines().map(guarded).collect::<String>())
}

/// One word of a POSIX shell command. Triggers are split with empty quotes, so it still runs.
pub fn shell_word(text: &str) -> String {
    let text = text.replace(char::is_control, "");
    format!("'{}'", split_triggers(&text.replace('\'', r"'\''"), "''"))
}

/// JSON as one such word, in visible ASCII with no backtick. A shell passes on the same value.
pub fn shell_json(json: &serde_json::Value) -> String {
    let mut text = String::new();
    for unit in json.to_string().encode_utf16() {
        match u8::try_from(unit).map(char::from) {
            Ok(c @ ' '..='~') if !"'`".contains(c) => text.push(c),
            _ => text += &format!("\\u{unit:04x}"),
        }
    }
    shell_word(&text)
}

fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn split_triggers(text: &str, separator: &str) -> String {
    let (mut pieces, mut start) = (Vec::new(), 0);
    while let Some(found) = TRIGGER.captures_at(text, start) {
        let (_, [head]) = found.extract();
        let end = found.get_match().start() + head.len();
        pieces.push(&text[start..end]);
        start = end;
    }
    pieces.push(&text[start..]);
    pieces.join(separator)
}

fn inline(line: &str) -> String {
    // A rule, a heading's underline, a table's second row or a quick action.
    let is_rule = !line.is_empty() && line.chars().all(|c| "-=: ".contains(c));
    let mut markdown = String::from(if is_rule || line.starts_with('/') { "\\" } else { "" });
    let mut start = 0;
    for span in CODE_SPAN.find_iter(line) {
        escape(&line[start..span.start()], &mut markdown);
        markdown.push_str(span.as_str());
        start = span.end();
    }
    escape(&line[start..], &mut markdown);
    markdown
}

fn escape(text: &str, markdown: &mut String) {
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let is_before_word = chars.peek().is_some_and(|next| next.is_alphanumeric());
        let is_markup = match c {
            '_' => !(is_before_word && markdown.ends_with(char::is_alphanumeric)),
            '#' => !is_before_word,
            _ => r"\*[]<>&~|$".contains(c),
        };
        if is_markup {
            markdown.push('\\');
        }
        // An unpaired backtick could pair with a later one, and turn that code into Markdown.
        markdown.push(if c == '`' { '\'' } else { c });
    }
}
