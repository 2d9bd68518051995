//! A throwaway checkout of one tree, with the sandbox that its commands run in.

use std::{
    fs,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::CommitId;
use tokio::process::Command;

use crate::{
    Rig,
    downloads::variables,
    process::{self, End, Shell},
    runner::{Invocation, Outdated, Warmth},
    sandbox::Walls,
    scratch::Scratch,
    workshop::KeptBuild,
};

pub struct Site<'a> {
    rig: &'a Rig,
    files: Snapshot,
    walls: Walls,
    /// For each command.
    limit: Duration,
    /// What the repository refers to and the checkout does not hold, a sentence for each.
    pub gaps: Vec<String>,
    /// What its output must not show in a log, each with a name to stand in for it.
    pub secrets: Vec<(String, String)>,
    shell: Option<Shell>,
    /// The longest command so far; `None` once one was killed, perhaps in the middle of writing.
    slowest_run: Option<Duration>,
    is_unmodified: bool,
    folder: Scratch,
    /// Last, because it may hold `folder`.
    kept: Option<Arc<KeptBuild>>,
}

impl<'a> Site<'a> {
    /// `files` are the team's own commit `head`, with or without a change that nobody trusts.
    /// It starts from a copy of the build of `head`, if there is one.
    /// `tested` are files of the modules whose tests will run.
    pub fn open(
        rig: &'a Rig,
        head: &CommitId,
        files: &Snapshot,
        tested: &[&str],
        limit: Duration,
    ) -> Result<Self> {
        let own = files.repo().snapshot(head)?;
        let is_unmodified = own.id() == files.id();
        let key = rig.build_key(head);
        let outdated = outdated(rig, &own, files, tested)?;
        let kept = match rig.workshop.build(&key) {
            _ if !rig.keeps_builds() || outdated == Outdated::Everything => None,
            None if is_unmodified => Some(rig.workshop.start_build(&key)?),
            kept => kept,
        };
        let mut site = match kept.and_then(|kept| Some((kept.claim_place()?, kept))) {
            Some((place, kept)) => {
                Self::lay_out(rig, head, files, limit, place, Some((kept, outdated))).or_else(
                    |error| {
                        tracing::warn!(
                            "building from scratch, as the last build is unusable: {error:#}"
                        );
                        Self::cold(rig, head, files, limit)
                    },
                )?
            }
            None => Self::cold(rig, head, files, limit)?,
        };
        if let Some(downloads) = rig.runner.downloads() {
            downloads.provide(&own, &mut site.walls)?;
        }
        site.is_unmodified = is_unmodified;
        Ok(site)
    }

    /// The unmodified `head`, with the network and the team's credentials. Anything that is built
    /// here could hold them, so none of it is kept.
    pub fn open_online(rig: &'a Rig, head: &CommitId, own: &Snapshot) -> Result<Self> {
        let mut site = Self::cold(rig, head, own, rig.timeout)?;
        site.walls.has_network = true;
        if let Some(downloads) = rig.runner.downloads() {
            downloads.admit(own, &mut site.walls)?;
            site.secrets = downloads.secrets();
        }
        site.walls.env.extend(rig.fetch_variables());
        let is_inherited = |name: &str| {
            !matches!(name, "PATH" | "LANG")
                && !name.ends_with("_HOME")
                && site.walls.env.contains_key(name)
        };
        let inherited = variables(is_inherited).into_iter();
        let inherited = inherited.map(|(name, value)| (name, value.to_string_lossy().into_owned()));
        site.secrets.extend(inherited);
        Ok(site)
    }

    fn cold(rig: &'a Rig, head: &CommitId, files: &Snapshot, limit: Duration) -> Result<Self> {
        Self::lay_out(rig, head, files, limit, Scratch::new()?, None)
    }

    fn lay_out(
        rig: &'a Rig,
        head: &CommitId,
        files: &Snapshot,
        mut limit: Duration,
        folder: Scratch,
        start: Option<(Arc<KeptBuild>, Outdated)>,
    ) -> Result<Self> {
        let (kept, outdated) = start.unzip();
        let checkout = folder.path().join("checkout");
        let copy = match kept.as_ref().filter(|kept| kept.exists()) {
            Some(kept) => {
                kept.copy_to(folder.path())?;
                if let Some(Outdated::Folder(outputs)) = outdated {
                    drop(Scratch::adopt(checkout.join(outputs)));
                }
                // The limit may come from timing a build that had nothing to compile.
                limit = rig.timeout.min(limit + kept.slowest_run());
                files.switch_copy(&checkout)?
            }
            None => files.repo().check_out(head, files, &checkout)?,
        };
        let gaps =
            files.repo().snapshot(head)?.complete_copy(&checkout, rig.working_copy.as_deref())?;

        let mut walls = Walls::around(&checkout, folder.path())?;
        rig.toolchain.furnish(&mut walls);
        walls.readable.extend(copy.alternates()?);
        let slowest_run = Some(Duration::ZERO);
        rig.workshop.count(|builds| builds.checkouts += 1);
        Ok(Self {
            rig,
            files: files.clone(),
            walls,
            limit,
            gaps,
            secrets: Vec::new(),
            shell: None,
            slowest_run,
            is_unmodified: false,
            folder,
            kept,
        })
    }

    /// Where crashlane finds what the commands wrote. They may see it under another path.
    /// Read it through [`crate::planted`].
    pub fn checkout(&self) -> PathBuf {
        self.walls.checkout.clone()
    }

    pub fn files(&self) -> &Snapshot {
        &self.files
    }

    /// How the command ended, and its standard output and error as one text.
    pub async fn run(&mut self, invocation: &Invocation) -> Result<(End, String)> {
        let Invocation { folder, program, args, .. } = invocation;
        let (sandbox, started) = (&self.rig.sandbox, Instant::now());
        let (end, console) = if self.rig.runner.warmth() == Warmth::Daemon {
            let shell = match self.shell.take().filter(Shell::is_alive) {
                Some(shell) => shell,
                None => Shell::start(sandbox.command(&self.walls, "", "/bin/sh")?)?,
            };
            let words = std::iter::once(program).chain(args).map(String::as_str);
            self.shell.insert(shell).run(folder, words, self.limit).await
        } else {
            process::run(self.command(invocation)?, self.limit).await?
        };
        self.note(end, started);
        Ok((end, console))
    }

    /// As [`Self::run`], for output that is to be parsed.
    pub async fn run_in_full(&mut self, invocation: &Invocation) -> Result<(End, String)> {
        let started = Instant::now();
        let (end, output) = process::run_in_full(self.command(invocation)?, self.limit).await?;
        self.note(end, started);
        Ok((end, output))
    }

    fn note(&mut self, end: End, started: Instant) {
        self.rig.workshop.count(|builds| builds.starts += 1);
        let has_finished = matches!(end, End::Exited(0..));
        self.slowest_run =
            self.slowest_run.filter(|_| has_finished).map(|slowest| slowest.max(started.elapsed()));
    }

    fn command(&self, invocation: &Invocation) -> Result<Command> {
        let mut command =
            self.rig.sandbox.command(&self.walls, &invocation.folder, &invocation.program)?;
        command.args(&invocation.args);
        Ok(command)
    }
}

impl Drop for Site<'_> {
    fn drop(&mut self) {
        self.shell = None;
        if let (true, Some(kept), Some(slowest)) =
            (self.is_unmodified, &self.kept, self.slowest_run)
        {
            // Without it, the next build is only slower.
            let _ = fs::remove_dir_all(self.walls.tmp());
            let _ = kept.keep(self.folder.path(), slowest);
        } else {
            self.rig.workshop.discard(self.folder.path());
        }
    }
}

/// What `files` cannot use of a build of `own`.
fn outdated(rig: &Rig, own: &Snapshot, files: &Snapshot, tested: &[&str]) -> Result<Outdated> {
    let changes = own.changes_to(files)?;
    if changes.is_empty() {
        return Ok(Outdated::Nothing);
    }
    let mut paths = tested.to_vec();
    for change in &changes {
        // Not every build tool clears away what it made from a file that is gone.
        if !files.has_entry(&change.path)? {
            return Ok(Outdated::Everything);
        }
        paths.push(&change.path);
    }
    rig.runner.outdated(own, &paths)
}
