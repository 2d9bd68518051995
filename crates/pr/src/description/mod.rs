//! What a reviewer reads: the title, the description and the commit message.
//!
//! Every text from a payload passes through [`inert`]. Only checked identifiers and numbers do not.

mod analysis;
pub(crate) mod cascade;
mod command;
mod comments;
mod details;
mod doubts;
pub(crate) mod inert;
mod stack;
mod summary;

use crashlane_schema::{CommitId, Decided, Fix, Origin, Triage, Verdict};

use crate::wording::counted;

/// GitHub's limit, which is the lowest of any forge.
const BODY_CHARS: usize = 65_536;
/// Leaves room for disarming within GitHub's 256.
const TITLE_CHARS: usize = 110;

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// Plain text.
    pub title: String,
    /// Markdown.
    pub body: String,
    /// Markdown, each posted once under the pull request.
    pub comments: Vec<String>,
}

impl Description {
    /// Describes `fix`, which `commit` holds.
    pub fn new(decided: &Decided, fix: &Fix, commit: &CommitId) -> Self {
        let blocks = [summary::blocks(decided, fix, commit), details::blocks(decided, fix, commit)];
        Self {
            title: title(&decided.triage, fix),
            body: fitted(blocks.concat()),
            comments: comments::comments(&decided.decision),
        }
    }

    /// Title, body and comments as one Markdown file.
    pub fn document(&self) -> String {
        let comments: String =
            self.comments.iter().map(|text| format!("\n---\n\n{text}\n")).collect();
        format!("# {}\n\n{}{comments}", inert::prose(&self.title), self.body)
    }
}

/// Holds none of the model's prose and none of the crash's message.
pub(crate) fn commit_message(triage: &Triage, fix: &Fix) -> String {
    let test = fix.regression_test.as_ref().map_or("none", |test| test.as_str());
    let source = match &fix.origin {
        Origin::Model => String::new(),
        Origin::Revert { commit } => format!("Reverts part of: {commit}\n"),
        Origin::Backport { commit, .. } => format!("Backport of: {commit}\n"),
    };
    format!(
        "{}\n\nCrash {} of {}, seen in {}.\n{source}Regression test: {}\nProof: {}\n",
        title(triage, fix),
        triage.crash.id,
        inert::plain(triage.app.as_str(), 100),
        counted(triage.crash.impact.events, "event"),
        inert::plain(test, 300),
        fix.proof.verdict.label(),
    )
}

fn title(triage: &Triage, fix: &Fix) -> String {
    let lead = match (fix.proof.verdict, &fix.origin) {
        (Verdict::Proven, Origin::Model) => "Fix",
        (Verdict::Proven, Origin::Revert { .. }) => "Revert the cause of",
        (Verdict::Proven, Origin::Backport { .. }) => "Backport the fix for",
        (Verdict::Proxy, _) => "Unproven fix (tested by proxy) for",
        (Verdict::Skipped, _) => "Unproven fix (not built) for",
        _ => "Unproven fix for",
    };
    format!("{lead} {}", inert::plain(&triage.crash.title(), TITLE_CHARS))
}

/// Each section that has anything to say, under its heading.
fn sections<const N: usize>(sections: [(&str, Vec<String>); N]) -> Vec<String> {
    let sections = sections.into_iter().filter(|(_, blocks)| !blocks.iter().all(String::is_empty));
    sections
        .flat_map(|(name, blocks)| std::iter::once(format!("### {name}")).chain(blocks))
        .collect()
}

/// Joins Markdown blocks. One that is too long goes whole, as a cut could leave a fence open.
fn fitted(mut blocks: Vec<String>) -> String {
    blocks.retain(|block| !block.is_empty());
    let size = |block: &String| block.chars().count() + "\n\n".len();
    while blocks.iter().map(size).sum::<usize>() > BODY_CHARS
        && let Some(longest) = blocks.iter_mut().max_by_key(|block| size(block))
    {
        *longest = "_This part is left out: it is too long for a pull request._".into();
    }
    blocks.join("\n\n") + "\n"
}

fn bullets(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().map(|item| format!("- {item}")).collect::<Vec<_>>().join("\n")
}
