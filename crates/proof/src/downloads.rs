//! What a build downloads: fetched on the team's unmodified commit, and read-only ever after.

use std::{
    cmp::Reverse, env, ffi::OsString, fs, os::unix::fs::symlink, path::Path, sync::LazyLock,
};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::CommitId;
use crashlane_store::DiskFull;
use regex::Regex;

use crate::{End, Rig, TestRun, regex, runner::Invocation, sandbox::Walls, site::Site};

/// How every tool finds its proxy.
const PROXY_VARIABLES: &[&str] = &["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// A runner's part in this. `own` is always the team's unmodified commit.
pub trait Downloads {
    /// Shows the tests, read-only, what has been downloaded, and no credential.
    fn provide(&self, own: &Snapshot, walls: &mut Walls) -> Result<()>;

    /// Whether `run`, which did not pass, says that it lacked something from the network.
    fn are_missed_by(&self, run: &TestRun) -> bool;

    /// Lets a download write to the caches, and gives it the team's credentials.
    fn admit(&self, own: &Snapshot, walls: &mut Walls) -> Result<()>;

    /// The values that a download can read in the user's settings files, with their names.
    fn secrets(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The command that downloads all that `tests` need.
    fn command_for(&self, tests: Invocation) -> Invocation;

    /// The command that downloads the build tool itself, if that is still to do.
    fn command_for_tool(&self, _own: &Snapshot) -> Result<Option<Invocation>> {
        Ok(None)
    }
}

pub struct Fetched {
    /// Just now, so there may be more than before.
    pub has_run: bool,
    /// Why something may still be missing.
    pub trouble: Option<String>,
}

/// Runs `command` on `head` with the network, unless that has been tried already.
pub async fn fetch(
    rig: &Rig,
    head: &CommitId,
    own: &Snapshot,
    command: &Invocation,
) -> Result<Fetched> {
    if rig.fetch_env.is_none() {
        let trouble =
            "Nothing was downloaded: the app has `fetch = false`, or the target is not merged.";
        return Ok(Fetched { has_run: false, trouble: Some(trouble.to_owned()) });
    }
    let key = format!("{} {command:?}", rig.build_key(head));
    if let Some(trouble) = rig.workshop.download(&key) {
        return Ok(Fetched { has_run: false, trouble });
    }
    tracing::info!("downloading what the build needs, on the unmodified code");
    let mut site = match Site::open_online(rig, head, own) {
        Ok(site) => site,
        // The machine may have all that the tests need, and nowhere to put more.
        Err(error) => {
            if let Some(full) = DiskFull::behind(&format!("{error:#}"), None) {
                return Err(full.into());
            }
            let trouble = format!(
                "Nothing was downloaded: {error:#}. Set HOME, or for Gradle GRADLE_USER_HOME, to \
                 a writable folder."
            );
            tracing::warn!("{trouble}");
            rig.workshop.note_download(key, Some(trouble.clone()));
            return Ok(Fetched { has_run: false, trouble: Some(trouble) });
        }
    };
    let (end, console) = site.run(command).await?;
    if let Some(full) = DiskFull::behind(if end == End::Exited(0) { "" } else { &console }, None) {
        return Err(full.into());
    }
    let failure = match end {
        End::Exited(0) => None,
        End::Exited(status) => Some(format!("ended with status {status}")),
        End::TimedOut { seconds } => Some(format!("did not finish within {seconds} seconds")),
    };
    // Its words may hold a credential, so they go to the log alone: never to a model or a payload.
    let trouble = failure.map(|how| {
        tracing::warn!("the download {how}:\n{}", last_words(&console, &site.secrets));
        format!(
            "Downloading what the build needs {how}; crashlane's log has its words. Check the \
             network, and name any variable with a credential for it in `fetch_env`."
        )
    });
    rig.workshop.note_download(key, trouble.clone());
    Ok(Fetched { has_run: true, trouble })
}

/// Those of crashlane's own variables that are for a proxy, or that `is_wanted`.
pub fn variables(is_wanted: impl Fn(&str) -> bool) -> Vec<(String, OsString)> {
    let named = env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value)));
    named
        .filter(|(name, _)| is_wanted(name) || PROXY_VARIABLES.contains(&&*name.to_lowercase()))
        .collect()
}

/// Makes `target` appear at `path` in the private home, where it may be already.
pub fn link_into_home(walls: &Walls, path: &str, target: &Path) -> Result<()> {
    let link = walls.home().join(path);
    if link.symlink_metadata().is_err() {
        fs::create_dir_all(link.parent().unwrap_or(&link))?;
        symlink(target, link)?;
    }
    Ok(())
}

fn last_words(console: &str, secrets: &[(String, String)]) -> String {
    static LOGIN: LazyLock<Regex> = LazyLock::new(|| regex(r"://[^/\s]*@"));
    // The JVM repeats its options, with any proxy password.
    let is_telling = |line: &&str| !line.trim().is_empty() && !line.contains("Picked up ");
    let lines: Vec<&str> = console.lines().filter(is_telling).collect();
    let mut words = lines[lines.len().saturating_sub(25)..].join("\n");
    let is_plain = |value: &str| value.len() < 4 || value.parse::<bool>().is_ok();
    let mut secrets: Vec<_> = secrets.iter().filter(|(_, value)| !is_plain(value)).collect();
    // One may hold another.
    secrets.sort_by_key(|(_, value)| Reverse(value.len()));
    for (name, value) in secrets {
        words = words.replace(value, &format!("${name}"));
    }
    LOGIN.replace_all(&words, "://").replace(|c: char| c.is_control() && c != '\n', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_of_a_failed_download_leaves_out_the_secrets_that_are_known() {
        let console = "Picked up JAVA_TOOL_OPTIONS: -Dhttp.proxyPassword=one\n\
            Could not GET 'https://me:two@example.com/three/a.pom'";
        let words = last_words(console, &[("TOKEN".to_owned(), "three".into())]);
        assert_eq!(words, "Could not GET 'https://example.com/$TOKEN/a.pom'");
    }
}
