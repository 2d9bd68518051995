//! Comments, each posted once however often it is asked for.

use anyhow::Result;
use crashlane_schema::digest;

use crate::{Forge, PullRequest, description::inert::prose};

pub async fn post_once(forge: &dyn Forge, pull: &PullRequest, comments: &[String]) -> Result<()> {
    if comments.is_empty() {
        return Ok(());
    }
    // A forge may trim or rewrite a body, so each is known by a mark.
    let posted = forge.comments(pull).await?;
    for comment in comments {
        let mark = format!("<!-- crashlane {} -->", &digest(comment)[..16]);
        if !posted.iter().any(|body| body.contains(&mark)) {
            forge.comment(pull, &format!("{comment}\n\n{mark}")).await?;
        }
    }
    Ok(())
}

/// Tells the reviewers what crashlane has just done. `detail` may quote CI, a crash or a model.
pub async fn tell(
    forge: &dyn Forge,
    pull: &PullRequest,
    lead: &'static str,
    detail: &str,
) -> Result<()> {
    post_once(forge, pull, &[format!("**{lead}** {}", prose(detail))]).await
}
