//! Candidates from the team's runbooks: of each file, the section that is most like the crash.

use anyhow::Result;
use crashlane_checkout::{PathGlobs, Snapshot, file_name};
use crashlane_schema::{Precedent, PrecedentSource};

use super::{Candidate, DETAIL_BYTES, closest, likeness::Signs};

const EXTENSIONS: &[&str] = &["adoc", "markdown", "md", "mdx", "rst", "txt"];

struct Section<'a> {
    heading: Option<&'a str>,
    line: u32,
    /// In bytes.
    start: usize,
    end: usize,
}

pub fn find(files: &Snapshot, signs: &Signs<'_>, runbooks: &PathGlobs) -> Result<Vec<Candidate>> {
    let is_prose = |path: &str| {
        path.rsplit_once('.').is_some_and(|(_, end)| EXTENSIONS.contains(&&*end.to_lowercase()))
    };
    let mut found = Vec::new();
    for path in files.paths()?.filter(|path| is_prose(path) && runbooks.is_match(path)) {
        let text = files.text(path)?.unwrap_or_default();
        let compared =
            sections(&text).into_iter().map(|it| (signs.named_in(&text[it.start..it.end]), it));
        let Some((likeness, section)) = closest(compared).into_iter().next() else { continue };
        let precedent = Precedent {
            source: PrecedentSource::Runbook { path: path.to_owned(), line: section.line },
            title: section.heading.unwrap_or(file_name(path)).to_owned(),
            likeness: likeness.words(),
            ending: None,
        };
        // A symptom and its cure often stand in sections of their own.
        let start = if text.len() <= DETAIL_BYTES { 0 } else { section.start };
        let candidate = Candidate::new(precedent, &likeness, &text[start..]);
        found.push((likeness, candidate));
    }
    Ok(closest(found).into_iter().map(|(_, candidate)| candidate).collect())
}

/// Split at Markdown's `#` headings. A file with none is one section.
fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    let mut current = Section { heading: None, line: 1, start: 0, end: 0 };
    let mut is_fenced = false;
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        is_fenced ^= line.trim_start().starts_with("```");
        let rest = line.trim_start_matches('#');
        if !is_fenced && rest.len() < line.len() && rest.starts_with(char::is_whitespace) {
            let (heading, start) = (Some(rest.trim()), current.end);
            let next = Section { heading, line: number, start, end: start };
            sections.push(std::mem::replace(&mut current, next));
        }
        current.end += line.len();
    }
    sections.push(current);
    sections
}
