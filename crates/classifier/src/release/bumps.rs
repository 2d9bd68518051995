//! Releases as the history of a version file shows them.
//!
//! Many commits carry a version, and one of them shipped. Most teams set the version and release;
//! some release and then open the next version; some finish it on a branch.

use std::{collections::HashMap, rc::Rc};

use anyhow::Result;
use crashlane_checkout::{Commit, Repo};
use crashlane_schema::{AppName, CommitId, Platform, Release};
use jiff::SignedDuration;

use super::{
    Builds, CLOCK_SLACK, Clues, precedes,
    version_file::{self, Declared, Module},
};
use crate::{Code, cache::remembered};

/// How far back a version file is read.
const MOST_COMMITS: usize = 500;
/// With more modules than this to choose from, a version names no app.
const MOST_MODULES: usize = 10;
/// Changes to the crash's files that are tried, besides the ends of a version's span.
const MOST_INSIDE: usize = 6;
/// Another branch may have set the same version this much earlier.
const BRANCH_LAG: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A subject with one of these opens work on a version, and does not release it.
const OPENING_WORDS: &[&str] = &["next", "start", "begin", "open", "development", "post"];

pub struct Bumps<'a> {
    app: String,
    code: &'a Code,
    heads: Vec<CommitId>,
    modules: HashMap<Platform, Vec<Module>>,
    logs: HashMap<Module, Rc<[Commit]>>,
    declared: HashMap<(Module, CommitId), Declared>,
    spans: HashMap<(Module, Release), Option<Span>>,
}

/// The commits that carry one release's version.
#[derive(Clone)]
struct Span {
    /// The oldest commit to set it.
    start: Commit,
    /// The likeliest to have shipped first.
    ends: Vec<CommitId>,
}

impl<'a> Bumps<'a> {
    pub fn new(app: &AppName, code: &'a Code) -> Self {
        let (modules, logs, declared, spans) = Default::default();
        Self {
            app: app.as_str().to_lowercase(),
            code,
            heads: Vec::new(),
            modules,
            logs,
            declared,
            spans,
        }
    }

    /// The commits that carry a release, or a sentence on why there are none.
    pub(super) fn builds(
        &mut self,
        release: &Release,
        clues: &Clues<'_>,
    ) -> Result<Result<Builds, String>> {
        let (module, Span { start, ends }) = match self.find(release, clues)? {
            Ok(found) => found,
            Err(why) => return Ok(Err(why)),
        };
        let (repo, mut commits) = (self.repo(), Vec::new());
        // What was committed after the crash was not in its build.
        let seen = clues.crash.impact.last_seen;
        let seen = seen.filter(|&seen| start.committed.duration_since(seen) <= CLOCK_SLACK);
        for end in ends {
            let end = match seen {
                Some(seen) if repo.describe(&end)?.committed > seen => repo.as_of(&end, seen)?,
                _ => Some(end),
            };
            if let Some(end) = end
                && self.declared(&module, &end)?.has_version(release)
            {
                commits.push(end);
            }
        }
        let paths = Vec::from_iter(clues.paths.iter().map(String::as_str));
        for end in commits.clone().iter().filter(|_| !paths.is_empty()) {
            let inside =
                repo.commits_between(&start.id, end, &paths)?.into_iter().take(MOST_INSIDE);
            for commit in inside {
                if self.declared(&module, &commit.id)?.has_version(release) {
                    commits.push(commit.id);
                }
            }
        }
        let likeliest = commits.first().unwrap_or(&start.id).clone();
        let mut others = Vec::new();
        for commit in commits {
            if commit != likeliest && !others.contains(&commit) {
                others.push(commit);
            }
        }
        Ok(Ok(Builds {
            likeliest,
            others,
            evidence: format!("the version in {}", module.paths[0]),
        }))
    }

    /// The version and commit of the release before this one.
    pub fn before(
        &mut self,
        release: &Release,
        clues: &Clues<'_>,
    ) -> Result<Option<(String, CommitId)>> {
        let Ok((module, span)) = self.find(release, clues)? else { return Ok(None) };
        let mut start = span.start;
        while let Some(parent) = start.parents.first() {
            let versions = self.declared(&module, parent)?.versions;
            let kept = self.declared(&module, &start.id)?.versions;
            let Some(version) = versions.into_iter().find(|old| !kept.contains(old)) else { break };
            let Some(span) =
                self.span(&module, &Release { version: version.clone(), build: None })?
            else {
                break;
            };
            if precedes(&version, &release.version) {
                return Ok(span.ends.into_iter().next().map(|commit| (version, commit)));
            }
            if !self.repo().is_ancestor(&span.start.id, parent)? {
                break;
            }
            start = span.start;
        }
        Ok(None)
    }

    /// The first version that was set with `fix` in it, unless that only opened work on it.
    pub fn first_with(&mut self, fix: &Commit, clues: &Clues<'_>) -> Result<Option<String>> {
        let module = match &clues.crash.release {
            Some(release) => self.find(release, clues)?.ok().map(|(module, _)| module),
            None => <[_; 1]>::try_from(self.modules(clues)?).ok().map(|[module]| module),
        };
        let Some(module) = module else { return Ok(None) };
        for commit in
            self.log(&module)?.iter().rev().filter(|commit| commit.committed >= fix.committed)
        {
            let [parent] = commit.parents.as_slice() else { continue };
            let (old, new) = (
                self.declared(&module, parent)?.versions,
                self.declared(&module, &commit.id)?.versions,
            );
            // Opening the next version shows that the one before it went out.
            let (released, rest, at) =
                if is_opening(commit) { (old, new, parent) } else { (new, old, &commit.id) };
            let is_other = |version: &String| {
                !rest.contains(version)
                    && !version.ends_with("SNAPSHOT")
                    && clues.crash.release.as_ref().is_none_or(|own| own.version != *version)
            };
            if let Some(version) = released.into_iter().find(is_other)
                && self.repo().is_ancestor(&fix.id, at)?
            {
                return Ok(Some(version));
            }
        }
        Ok(None)
    }

    fn find(
        &mut self,
        release: &Release,
        clues: &Clues<'_>,
    ) -> Result<Result<(Module, Span), String>> {
        let mut found: Option<(Module, Span)> = None;
        for module in self.modules(clues)? {
            let Some(span) = self.span(&module, release)? else { continue };
            match &found {
                Some((other, rival)) if rival.start.id != span.start.id => {
                    let (one, other) = (&other.paths[0], &module.paths[0]);
                    return Ok(Err(format!("Both {one} and {other} have had that version.")));
                }
                Some(_) => {}
                None => found = Some((module, span)),
            }
        }
        Ok(found.ok_or_else(|| {
            "The history of the app's version file does not show it either.".to_owned()
        }))
    }

    /// The module that holds the crash's code; else those named after the app; else all.
    fn modules(&mut self, clues: &Clues<'_>) -> Result<Vec<Module>> {
        let platform = clues.crash.platform;
        let all = remembered(&mut self.modules, platform, || {
            version_file::modules(&self.code.files, platform)
        })?;
        let owns = |module: &&Module| {
            let holds = |path: &String| path.starts_with(&module.folder);
            module.has_version && !module.folder.is_empty() && clues.paths.iter().any(holds)
        };
        if let Some(owner) = all.iter().filter(owns).max_by_key(|module| module.folder.len()) {
            return Ok(vec![owner.clone()]);
        }
        let is_named = |module: &&Module| {
            module.folder.to_lowercase().split(['/', '-', '_']).any(|word| word == self.app)
        };
        let named: Vec<Module> = all.iter().filter(is_named).cloned().collect();
        let modules = if named.is_empty() { all.clone() } else { named };
        Ok(if modules.len() > MOST_MODULES { Vec::new() } else { modules })
    }

    fn span(&mut self, module: &Module, release: &Release) -> Result<Option<Span>> {
        let key = (module.clone(), release.clone());
        if !self.spans.contains_key(&key) {
            let span = self.search(module, release)?;
            self.spans.insert(key.clone(), span);
        }
        Ok(self.spans[&key].clone())
    }

    fn search(&mut self, module: &Module, release: &Release) -> Result<Option<Span>> {
        // The log down to where the version was set, and whether its builds were counted there.
        let (mut log, mut has_build, mut set) = (Vec::new(), false, None);
        for commit in self.log(module)?.iter() {
            if set.is_some_and(|set| commit.committed.duration_until(set) > BRANCH_LAG) {
                break;
            }
            let declared = self.declared(module, &commit.id)?;
            if declared.has_version(release) {
                has_build |= declared.has_build(release);
                let mut is_inherited = false;
                for parent in &commit.parents {
                    is_inherited |= self.declared(module, parent)?.has_version(release);
                }
                set = (!is_inherited).then_some(commit.committed);
            }
            log.push(commit.clone());
        }
        let heads = self.heads.clone();
        let mut carries = |commit: &CommitId| {
            let declared = self.declared(module, commit)?;
            anyhow::Ok(declared.has_version(release) && (!has_build || declared.has_build(release)))
        };
        let (mut starts, mut lasts, mut branch_ends) = (Vec::new(), Vec::new(), Vec::new());
        for (index, head) in heads.iter().enumerate() {
            if carries(head)? {
                if index == 0 { &mut lasts } else { &mut branch_ends }.push(head.clone());
            }
        }
        for commit in log.iter().rev() {
            let parents = commit.parents.iter().map(&mut carries).collect::<Result<Vec<_>>>()?;
            match (carries(&commit.id)?, parents.as_slice()) {
                // A branch that had the version is merged into one that did not.
                (_, [false, true]) if branch_ends.is_empty() => {
                    branch_ends.push(commit.parents[1].clone())
                }
                (true, _) if !parents.contains(&true) && !commit.is_shallow_boundary => {
                    starts.push(commit)
                }
                (false, [true, ..]) => lasts.push(commit.parents[0].clone()),
                _ => {}
            }
        }
        let Some(&start) = starts.first() else { return Ok(None) };
        let firsts: Vec<_> = starts.iter().map(|start| start.id.clone()).collect();
        let ends = if is_opening(start) {
            [branch_ends, lasts, firsts]
        } else {
            [branch_ends, firsts, lasts]
        };
        Ok(Some(Span { start: start.clone(), ends: ends.concat() }))
    }

    /// Newest first, on the target and on release branches.
    fn log(&mut self, module: &Module) -> Result<Rc<[Commit]>> {
        let repo = self.repo();
        if self.heads.is_empty() {
            let branches = repo.branches()?.into_iter().filter(|(name, _)| is_release_branch(name));
            self.heads = std::iter::once(self.code.target.commit.clone())
                .chain(branches.map(|(_, head)| head))
                .collect();
        }
        let paths = Vec::from_iter(module.paths.iter().map(String::as_str));
        let read = || Ok(repo.commits_changing(&self.heads, &paths, MOST_COMMITS)?.into());
        remembered(&mut self.logs, module.clone(), read).cloned()
    }

    fn declared(&mut self, module: &Module, commit: &CommitId) -> Result<Declared> {
        let repo = self.repo();
        let read = || {
            let mut declared = Declared::default();
            for path in &module.paths {
                declared.read(path, &repo.text_at(commit, path)?.unwrap_or_default());
            }
            Ok(declared)
        };
        remembered(&mut self.declared, (module.clone(), commit.clone()), read).cloned()
    }

    fn repo(&self) -> &'a Repo {
        self.code.files.repo()
    }
}

fn is_opening(commit: &Commit) -> bool {
    let subject = commit.subject.to_lowercase();
    subject.split(|c: char| !c.is_alphanumeric()).any(|word| OPENING_WORDS.contains(&word))
}

/// `release/2.4`, `origin/hotfix-2.4.1` or `2.4.x`.
fn is_release_branch(name: &str) -> bool {
    name.split('/').any(|part| {
        let major = part.trim_start_matches('v').split_once('.').map(|(major, _)| major);
        major.is_some_and(|major| major.parse::<u32>().is_ok())
            || ["release", "hotfix", "stable"].iter().any(|word| part.starts_with(word))
    })
}
