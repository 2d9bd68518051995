//! The tools that look at the code. They see one git tree and nothing else.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use serde::{Deserialize, de::DeserializeOwned};

use crate::feedback::{Feedback, FileMatches};

const MAX_LINES: usize = 300;
/// A read of no more lines than this leaves nothing out.
const CLOSE_READING_LINES: usize = 60;
const COMMENT_LINES: usize = 2;
const MAX_LINE_BYTES: usize = 400;
const MAX_MATCHES: usize = 40;
const MAX_MATCHES_PER_FILE: u32 = 15;

#[derive(Deserialize)]
pub struct Read {
    path: String,
    first_line: Option<usize>,
    last_line: Option<usize>,
}

#[derive(Deserialize)]
pub struct Search {
    pattern: String,
    path: Option<String>,
}

pub fn arguments<T: DeserializeOwned>(json: &str) -> Result<T, Feedback> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| Feedback::BadArguments { error: error.to_string() })
}

pub fn read(files: &Snapshot, Read { path, first_line, last_line }: Read) -> Result<Feedback> {
    let Some(text) = files.text(path.strip_prefix("./").unwrap_or(&path))? else {
        let namesakes = files.paths()?.filter(|other| file_name(other) == file_name(&path));
        return Ok(Feedback::NoFile {
            similar: namesakes.take(5).map(String::from).collect(),
            path,
        });
    };
    Ok(part_of(path, &text, first_line, last_line))
}

pub fn part_of(
    path: String,
    text: &str,
    first_line: Option<usize>,
    last_line: Option<usize>,
) -> Feedback {
    let line_count = text.lines().count();
    let first_line = first_line.unwrap_or(1).min(line_count).max(1);
    let last_line = last_line
        .unwrap_or(usize::MAX)
        .clamp(first_line, first_line + MAX_LINES - 1)
        .min(line_count);
    let lines: Vec<&str> = text.lines().take(last_line).skip(first_line - 1).map(clip).collect();
    let text = match lines.len() {
        ..=CLOSE_READING_LINES => lines.join("\n"),
        _ => without_long_comments(&lines, first_line),
    };
    Feedback::File { path, first_line, last_line, line_count, text }
}

/// Licences and documentation can be half of a file. Each keeps its opening, and its line numbers
/// stand for the rest.
fn without_long_comments(lines: &[&str], mut number: usize) -> String {
    let is_prose = |line: &str| {
        let line = line.trim();
        // The lines of a product that is wrapped before each `*` end in code.
        let is_starred = line.starts_with("* ") && !line.contains("*/") && !line.ends_with(';');
        line == "*" || line.starts_with("///") || is_starred
    };
    let mut kept = Vec::new();
    for run in lines.chunk_by(|a, b| is_prose(a) && is_prose(b)) {
        let shown = if run.len() > COMMENT_LINES + 1 { COMMENT_LINES } else { run.len() };
        kept.extend(run[..shown].iter().map(|line| (*line).to_owned()));
        if shown < run.len() {
            kept.push(format!("[{}-{} …]", number + shown, number + run.len() - 1));
        }
        number += run.len();
    }
    kept.join("\n")
}

pub fn search(files: &Snapshot, Search { pattern, path }: Search) -> Feedback {
    let path = path.unwrap_or_default();
    // A bare file name means that file in any folder.
    let is_bare_name = path.contains('.') && !path.contains(['/', '*']) && path != ".";
    let paths = if is_bare_name {
        format!("*{path}")
    } else {
        path.trim_start_matches(['.', '/']).replace("**/", "*")
    };
    let found = match files.search(&pattern, &paths, MAX_MATCHES_PER_FILE) {
        Ok(found) => found,
        Err(error) => return Feedback::BadArguments { error: error.to_string() },
    };
    let shown = &found[..found.len().min(MAX_MATCHES)];
    let files = shown.chunk_by(|a, b| a.path == b.path).map(|matches| FileMatches {
        path: matches[0].path.clone(),
        lines: matches
            .iter()
            .map(|found| format!("{}: {}", found.line, clip(found.text.trim())))
            .collect(),
    });
    Feedback::Matches { files: files.collect(), left_out: found.len() - shown.len() }
}

pub fn clip(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_read_cuts_long_comments_and_a_close_one_does_not() {
        let doc = format!("/**\n{} */\n", " * Words.\n".repeat(6));
        let file = doc.clone() + &"int a;\n".repeat(CLOSE_READING_LINES);
        let read = |last_line| match part_of(String::new(), &file, None, last_line) {
            Feedback::File { text, .. } => text,
            other => panic!("{other:?}"),
        };
        assert!(read(None).starts_with("/**\n * Words.\n * Words.\n[4-7 …]\n */\nint a;"));
        assert_eq!(read(Some(8)), doc.trim_end());
    }
}
