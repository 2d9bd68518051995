//! Titles on a forge that tells a draft by how its title starts.

use anyhow::{Result, ensure};
use regex::Regex;

/// GitLab refuses a longer title, and Gitea cuts it.
const TITLE_CHARS: usize = 255;

pub struct DraftPrefixes {
    own: String,
    any: Regex,
}

impl DraftPrefixes {
    /// crashlane writes `own`. People may write the `others`, in any case and several at once.
    pub fn new(own: &str, others: &[&str]) -> Result<Self> {
        let own = own.trim();
        ensure!(!own.is_empty(), "the forge's `draft_prefix` is empty; write it like \"WIP:\"");
        let all: Vec<String> = [own].iter().chain(others).map(|it| regex::escape(it)).collect();
        let any = Regex::new(&format!(r"(?i)^(?:\s|{})*", all.join("|")))?;
        Ok(Self { own: own.into(), any })
    }

    /// `title` with one prefix, or with none.
    pub fn title(&self, title: &str, is_draft: bool) -> String {
        let bare = self.any.replace(title, "");
        let title = if is_draft { format!("{} {bare}", self.own) } else { bare.into_owned() };
        title.chars().take(TITLE_CHARS).collect()
    }
}
