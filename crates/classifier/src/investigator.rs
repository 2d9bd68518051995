//! All that an app's repository says about a crash, and what it could not say.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_schema::{
    AppName, CleanRelease, CommitId, Crash, LikelyFix, Location, ShippedFrom, Suspect,
    SuspectCommit, Target,
};

use crate::{
    Code, Settings,
    bucket::Change,
    commits::History,
    leads::{self, Lead, Locator},
    release,
    suspects::{self, Ranker},
};

const BY_SYMBOLS: &str = "Frames were placed by their symbols, so their lines may be stale; \
                          `--at` names the shipped commit.";

#[derive(Default)]
pub struct Findings {
    pub target: Option<Target>,
    pub shipped: Option<CommitId>,
    pub shipped_from: Option<ShippedFrom>,
    pub last_clean_release: Option<CleanRelease>,
    pub crash_site: Option<Location>,
    pub callers: Vec<Location>,
    pub suspects: Vec<Suspect>,
    /// The app's code is on a stack or is named by a message. Using the library that threw is not enough.
    pub implicates_app: bool,
    pub suspect_commits: Vec<SuspectCommit>,
    pub likely_fixed_by: Option<CommitId>,
    pub likely_fix: Option<LikelyFix>,
    pub last_change: Option<Change>,
    pub notes: Vec<String>,
}

impl Findings {
    pub fn without_code(crash: &Crash) -> Self {
        let note = "With no repository, no code or commit is named. Give one with `--repo`.";
        let implicates_app = suspects::runs_through_app(crash);
        Self { implicates_app, notes: vec![note.to_owned()], ..Self::default() }
    }
}

pub struct Investigator<'a> {
    app: AppName,
    tag_pattern: Option<String>,
    code: &'a Code,
    tags: Option<BTreeMap<String, CommitId>>,
    locator: Locator<'a>,
    ranker: Ranker<'a>,
    history: History<'a>,
}

impl<'a> Investigator<'a> {
    pub fn new(app: &AppName, settings: &Settings, code: &'a Code) -> Self {
        let (locator, history) = (Locator::new(code), History::new(code.files.repo()));
        let (app, tag_pattern) = (app.clone(), settings.tag_pattern.clone());
        Self { app, tag_pattern, code, tags: None, locator, ranker: Ranker::new(code), history }
    }

    pub fn investigate(&mut self, crash: &Crash) -> Result<Findings> {
        let mut found = Findings { target: Some(self.code.target.clone()), ..Findings::default() };
        let frames = leads::frames(crash);
        // A partial clone has the target's files, but may lack any older one.
        let carried = self.shipped(crash)?.and_then(|shipped| {
            let leads = self.locator.by_history(&shipped, &frames).map_err(|error| {
                format!("The shipped commit {} cannot be read ({error:#}).", shipped.short())
            })?;
            Ok((shipped, leads))
        });
        let leads = match carried {
            Ok((shipped, leads)) => {
                found.shipped = Some(shipped);
                leads
            }
            Err(_) if frames.is_empty() => Vec::new(),
            Err(why) => {
                found.notes.push(format!("{why} {BY_SYMBOLS}"));
                self.locator.by_symbol(&frames)?
            }
        };
        if let Some(first) = leads.first() {
            found.crash_site = first.on_target.as_ref().map(|site| site.location.clone());
            found.notes.extend(site_note(first, found.shipped.as_ref()));
        }
        found.callers = suspects::callers(&leads);
        let ranking = self.ranker.rank(&mut self.locator, crash, found.shipped.as_ref(), &leads)?;
        (found.suspects, found.implicates_app) = (ranking.suspects, ranking.implicates_app);
        found.notes.extend(ranking.notes);
        if let Err(error) = self.read_history(&leads, &mut found) {
            found.notes.push(format!("The history cannot be read ({error:#}). Use a full clone."));
        }
        Ok(found)
    }

    /// The shipped commit, or a sentence on why it is unknown.
    fn shipped(&mut self, crash: &Crash) -> Result<Result<CommitId, String>> {
        if let Some(commit) = &self.code.shipped {
            return Ok(Ok(commit.clone()));
        }
        let tags = match &mut self.tags {
            Some(tags) => tags,
            unread => unread.insert(self.code.files.repo().tags()?),
        };
        Ok(release::shipped(tags, crash, &self.app, self.tag_pattern.as_deref()).cloned())
    }

    fn read_history(&mut self, leads: &[Lead<'_>], found: &mut Findings) -> Result<()> {
        let Code { target, files, .. } = self.code;
        let at = found.shipped.as_ref().unwrap_or(&target.commit);
        if let Some((path, commit)) = self.history.last_change(at, leads)? {
            let release = found.shipped.as_ref().map(|shipped| files.repo().describe(shipped));
            let released = release.transpose()?.map(|release| release.committed);
            found.last_change = Some(Change { path, time: commit.committed, released });
        }
        found.suspect_commits = self.history.blame(at, leads, &mut found.notes)?;
        if let Some((shipped, first)) = found.shipped.as_ref().zip(leads.first()) {
            found.likely_fixed_by = self.history.fix(shipped, first, &target.commit)?;
        }
        Ok(())
    }
}

/// Why the crash has no exact line on the target, if it has none.
fn site_note(lead: &Lead<'_>, shipped: Option<&CommitId>) -> Option<String> {
    let frame = lead.frame;
    let read =
        shipped.map_or("the target".to_owned(), |at| format!("shipped commit {}", at.short()));
    let Some(origin) = &lead.origin else {
        return Some(format!(
            "{frame} matches no app code in {read}. It may be generated, deleted, or from another \
             app or release."
        ));
    };
    Some(if lead.on_target.is_none() {
        format!("The code of {frame} has been deleted or reworked since the release.")
    } else if let Some(rival) = &origin.rival {
        format!("{frame} was placed in {}, but {rival} fits it as well.", origin.path)
    } else if frame.line.is_none() {
        format!("{frame} has no line number, so only its function is known.")
    } else if origin.is_inlined {
        format!("The line of {frame} is in inlined code, so only its function is known.")
    } else if !origin.line_fits {
        format!("The line of {frame} does not fit {read}, so only its function is known.")
    } else if lead.has_changed {
        format!("The line of {frame} has changed since the release; the nearest one is shown.")
    } else {
        return None;
    })
}
