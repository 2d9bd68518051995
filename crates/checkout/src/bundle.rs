//! Handing code to a machine that holds no credential.

use std::path::Path;

use anyhow::Result;
use crashlane_schema::CommitId;

use crate::Repo;

impl Repo {
    /// Writes every ref and its history to `file`, apart from what leads up to `known`.
    /// False if that leaves nothing, which git cannot write.
    pub fn bundle(&self, file: &Path, known: Option<&CommitId>) -> Result<bool> {
        let mut range = vec!["--all".to_owned()];
        if let Some(known) = known
            && self.resolve(known.as_str())?.is_some()
        {
            range.push(format!("^{known}"));
        }
        if self.git("rev-list").arg("--max-count=1").args(&range).text()?.is_empty() {
            return Ok(false);
        }
        let file = std::path::absolute(file)?;
        self.git("bundle").args(["create", "--quiet"]).arg(file).args(&range).run()?;
        Ok(true)
    }

    pub fn unbundle(&self, file: &Path) -> Result<()> {
        let fetch = self.git("fetch").args(["--quiet", "--no-write-fetch-head", "--"]);
        fetch.arg(std::path::absolute(file)?).arg("+refs/*:refs/*").run()
    }

    pub fn is_shallow(&self) -> Result<bool> {
        Ok(self.git_path("shallow")?.exists())
    }

    /// Whether its own configuration holds a header or a password, as a CI job's checkout may.
    pub fn holds_credentials(&self) -> Result<bool> {
        let has_password = |setting: &str| {
            let mut addresses = setting.split("://").skip(1).filter_map(|it| it.split('/').next());
            addresses.any(|site| site.rsplit_once('@').is_some_and(|(user, _)| user.contains(':')))
        };
        let settings = self.git("config").args(["--local", "--includes", "--list"]).text()?;
        Ok(settings.lines().any(|line| line.contains(".extraheader=") || has_password(line)))
    }
}
