//! Git's answers that depend on object ids alone, kept on disk in crashlane's own repositories.
//!
//! Each stage, a resumed run and a replay ask the same questions, and each would cost a process.
//! The folder may be deleted at any time.

use std::fs;

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::{Repo, write::write_whole};

impl Repo {
    /// What `ask` said when `question` was last asked, if `still_holds` accepts it; or else what it
    /// says now. `ask` also tells whether its answer is whole, and may be kept.
    pub(crate) fn remembered(
        &self,
        question: &[&str],
        still_holds: impl FnOnce(&str) -> bool,
        ask: impl FnOnce() -> Result<(String, bool)>,
    ) -> Result<String> {
        if !self.is_own {
            return Ok(ask()?.0);
        }
        let key = question.iter().fold(Sha256::new(), |key, word| {
            key.chain_update(word.len().to_le_bytes()).chain_update(word)
        });
        let key = hex::encode(key.finalize());
        let file = self.git_dir().join("answers").join(&key[..2]).join(&key[2..]);
        // Its first line is a checksum, so that a damaged answer is no answer.
        let sum = |answer: &str| hex::encode(Sha256::digest(answer));
        if let Some((stated, answer)) =
            fs::read_to_string(&file).unwrap_or_default().split_once('\n')
            && stated == sum(answer)
            && still_holds(answer)
        {
            return Ok(answer.to_owned());
        }
        let (answer, is_whole) = ask()?;
        if is_whole {
            // An answer that cannot be kept is only asked for again.
            let _ = write_whole(&file, format!("{}\n{answer}", sum(&answer)).as_bytes());
        }
        Ok(answer)
    }
}
