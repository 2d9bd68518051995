//! A diff as passages of text, which can be recognised in any commit whatever its history.

use anyhow::Result;
use crashlane_checkout::Repo;
use crashlane_schema::CommitId;

#[derive(Clone, Default)]
pub struct Change {
    hunks: Vec<Hunk>,
}

#[derive(Clone, Default)]
struct Hunk {
    path: String,
    /// Both with their context, and without white space.
    before: String,
    after: String,
    /// Where the old file was changed.
    lines: Vec<u32>,
}

impl Change {
    /// The hunks of a unified diff in the files that are wanted.
    pub fn parse(diff: &str, is_wanted: impl Fn(&str) -> bool) -> Self {
        let mut hunks: Vec<Hunk> = Vec::new();
        let (mut path, mut next_line) = (None, None);
        for line in diff.lines() {
            if line.starts_with("diff --git ") {
                (path, next_line) = (None, None);
            } else if let Some((range, path)) = line.strip_prefix("@@ -").zip(path) {
                next_line = range.split([',', ' ']).next().and_then(|it| it.parse::<u32>().ok());
                hunks.push(Hunk { path: String::from(path), ..Hunk::default() });
            } else if let Some((number, hunk)) = next_line.as_mut().zip(hunks.last_mut()) {
                let Some((sign, text)) = line.split_at_checked(1) else { continue };
                if matches!(sign, " " | "-") {
                    hunk.before += &squeezed(text);
                }
                if matches!(sign, " " | "+") {
                    hunk.after += &squeezed(text);
                }
                hunk.lines.extend(matches!(sign, "-" | "+").then_some(*number));
                *number = number.saturating_add(matches!(sign, " " | "-").into());
            } else if let Some(name) = line.strip_prefix("+++ b/") {
                path = Some(name.trim_end()).filter(|name| is_wanted(name));
            }
        }
        hunks.retain(|hunk| hunk.before != hunk.after);
        Self { hunks }
    }

    /// True if `commit` has all of it, false if it has what stood before, and none otherwise.
    pub fn is_made_in(&self, repo: &Repo, commit: &CommitId) -> Result<Option<bool>> {
        let mut states = Vec::new();
        for Hunk { path, before, after, .. } in &self.hunks {
            let text = squeezed(&repo.text_at(commit, path)?.unwrap_or_default());
            // At the edge of a file, the shorter passage is part of the longer.
            let mut passages = [(before, false), (after, true)];
            passages.sort_by_key(|(passage, _)| std::cmp::Reverse(passage.len()));
            let found = passages.iter().find(|(passage, _)| text.contains(passage.as_str()));
            states.push(found.map(|&(_, is_made)| is_made));
        }
        states.dedup();
        Ok(if let [state] = states[..] { state } else { None })
    }

    /// Each changed file and line, as they were before.
    pub fn places(&self) -> impl Iterator<Item = (&str, u32)> {
        self.hunks.iter().flat_map(|hunk| hunk.lines.iter().map(|&line| (hunk.path.as_str(), line)))
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}
