//! Comments, each posted once however often it is asked for.

use anyhow::Result;
use crashlane_schema::digest;

use crate::{Forge, PullRequest, description::inert::prose};

pub async fn post_once(forge: &dyn Forge, pull: &PullRequest, comments: &[String]) -> Result<()> {
    if comments.is_empty() {
        return Ok(());
    }
    let posted = forge.comments(pull).await?;
    for comment in comments.iter().filter(|comment| !is_among(comment, &posted)) {
        forge.comment(pull, &format!("{comment}\n\n{}", mark(comment))).await?;
    }
    Ok(())
}

pub async fn is_posted(forge: &dyn Forge, pull: &PullRequest, comment: &str) -> Result<bool> {
    Ok(is_among(comment, &forge.comments(pull).await?))
}

/// Whether any comment is a [`notice`] with this lead.
pub(crate) async fn has_notice(
    forge: &dyn Forge,
    pull: &PullRequest,
    lead: &'static str,
) -> Result<bool> {
    let start = notice(lead, "");
    Ok(forge.comments(pull).await?.iter().any(|body| body.starts_with(&start)))
}

/// The comment that says what crashlane has done. `detail` may quote CI, a crash or a model.
pub fn notice(lead: &'static str, detail: &str) -> String {
    format!("**{lead}** {}", prose(detail))
}

fn is_among(comment: &str, posted: &[String]) -> bool {
    let mark = mark(comment);
    posted.iter().any(|body| body.contains(&mark))
}

/// A forge may trim or rewrite a body, so each is known by this.
fn mark(comment: &str) -> String {
    format!("<!-- crashlane {} -->", &digest(&comment)[..16])
}
