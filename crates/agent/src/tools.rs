//! The tools that look at the code. They see one git tree and nothing else.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use serde::{Deserialize, de::DeserializeOwned};

use crate::feedback::{Feedback, FileMatches};

const MAX_LINES: usize = 300;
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
    let line_count = text.lines().count();
    let first_line = first_line.unwrap_or(1).min(line_count).max(1);
    let last_line = last_line
        .unwrap_or(usize::MAX)
        .clamp(first_line, first_line + MAX_LINES - 1)
        .min(line_count);
    let lines: Vec<&str> = text.lines().take(last_line).skip(first_line - 1).map(clip).collect();
    Ok(Feedback::File { path, first_line, last_line, line_count, text: lines.join("\n") })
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

fn clip(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}
