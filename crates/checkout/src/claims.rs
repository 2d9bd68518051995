//! Names that only one owner can have, kept as refs in the repository that they are about.
//!
//! A claim points at a commit that is made of its owner's name alone. So any machine can tell its
//! own claims from a listing, with no state and nothing fetched.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use crashlane_schema::CommitId;
use jiff::Timestamp;

use crate::{Remote, Repo};

/// Neither branches nor tags, so they start no CI and no clone fetches them.
const NAMESPACE: &str = "refs/crashlane/versions/";

pub struct Claims<'a> {
    mirror: &'a Repo,
    remote: Remote,
    owner: CommitId,
    held: BTreeMap<String, CommitId>,
}

impl<'a> Claims<'a> {
    /// The claims on `remote`, or else in `mirror` itself, as `owner` sees them.
    pub fn read(mirror: &'a Repo, remote: Option<&Remote>, owner: &str) -> Result<Self> {
        let empty = mirror.git("mktree").input("").text()?;
        let message = format!("Claimed for {owner}\n");
        let owner = mirror.commit_tree(&empty, &[], &message, Timestamp::UNIX_EPOCH)?;
        let remote = remote.cloned().unwrap_or_else(|| mirror.as_remote());
        let mut claims = Self { mirror, remote, owner, held: BTreeMap::new() };
        claims.read_again().map(|()| claims)
    }

    pub fn own(&self) -> impl Iterator<Item = &str> {
        self.held.iter().filter(|(_, owner)| **owner == self.owner).map(|(name, _)| name.as_str())
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.held.contains_key(name)
    }

    /// Whether `name` is now the owner's. Of several who ask at once, the server lets one win.
    pub fn take(&mut self, name: &str) -> Result<bool> {
        let full = format!("{NAMESPACE}{name}");
        match self.mirror.push_ref(&self.remote, Some(&self.owner), &full, None) {
            Ok(()) => _ = self.held.insert(name.to_owned(), self.owner.clone()),
            Err(_) if self.read_again().is_ok() && self.is_taken(name) => {}
            Err(error) => {
                let place = self.remote.name();
                return Err(error).with_context(|| format!("cannot push {full} to {place}"));
            }
        }
        Ok(self.held.get(name) == Some(&self.owner))
    }

    fn read_again(&mut self) -> Result<()> {
        let listing = self.mirror.list(&self.remote, &format!("{NAMESPACE}*"))?;
        let claim = |line: &str| {
            let (owner, name) = line.split_once('\t')?;
            Some((name.strip_prefix(NAMESPACE)?.to_owned(), owner.parse().ok()?))
        };
        self.held = listing.lines().filter_map(claim).collect();
        Ok(())
    }
}
