//! All that an app's repository says about a crash, and what it could not say.

use anyhow::Result;
use crashlane_schema::{
    AppName, CleanRelease, CommitId, Crash, Frame, LikelyFix, LineBasis, Location, ShippedFrom,
    Suspect, SuspectCommit, Target, version_order,
};

use crate::{
    Code, Settings,
    bucket::Change,
    commits::{self, Footing, History, Scene},
    leads::{self, Lead, Locator},
    release::{Clues, Releases, Shipped},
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
    code: &'a Code,
    releases: Releases<'a>,
    locator: Locator<'a>,
    ranker: Ranker<'a>,
    history: History<'a>,
}

impl<'a> Investigator<'a> {
    pub fn new(app: &AppName, settings: &Settings, code: &'a Code) -> Self {
        let releases = Releases::new(app, settings.tag_pattern.clone(), code);
        Self {
            code,
            releases,
            locator: Locator::new(code),
            ranker: Ranker::new(code),
            history: History::new(code),
        }
    }

    pub fn investigate(&mut self, crash: &Crash) -> Result<Findings> {
        let mut found = Findings { target: Some(self.code.target.clone()), ..Findings::default() };
        let frames = leads::frames(crash);
        let mut by_symbol = self.locator.by_symbol(&frames)?;
        let places = by_symbol.iter().filter_map(|lead| lead.origin.as_ref());
        let clues = Clues { crash, paths: places.map(|place| place.path.clone()).collect() };
        let leads = match self.shipped(&clues, &frames) {
            Ok((Shipped { commit, from }, leads)) => {
                if from.approximate {
                    found.notes.push(format!(
                        "Several commits carry this version, and {} is the likeliest to have \
                         shipped. A tag or `--at` settles it.",
                        commit.short()
                    ));
                }
                (found.shipped, found.shipped_from) = (Some(commit), Some(from));
                leads
            }
            Err(_) if frames.is_empty() && self.code.shipped.is_none() => Vec::new(),
            Err(why) => {
                found.notes.push(format!("{why} {BY_SYMBOLS}"));
                // Apps lag far behind a library's target, so a line that fits there does by chance.
                if crash.library.is_some() {
                    for found in by_symbol.iter_mut().flat_map(|lead| &mut lead.on_target) {
                        found.location.line_basis = LineBasis::Symbol;
                    }
                }
                by_symbol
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
        if let Err(error) = self.read_history(&clues, &leads, &ranking.firm, &mut found) {
            found.notes.push(format!("The history cannot be read ({error:#}). Use a full clone."));
        }
        Ok(found)
    }

    /// The shipped commit and the frames' places in it, or a sentence on why it is unknown.
    fn shipped<'c>(
        &mut self,
        clues: &Clues<'_>,
        frames: &[&'c Frame],
    ) -> Result<(Shipped, Vec<Lead<'c>>), String> {
        let is_misfit = |lead: &&Lead<'_>| {
            lead.origin.as_ref().is_none_or(|place| lead.frame.line.is_some() && !place.line_fits)
        };
        let misfits = |commit: &CommitId| {
            let leads = self.locator.by_history(commit, frames);
            leads.map_or(usize::MAX, |leads| leads.iter().filter(is_misfit).count())
        };
        // A partial clone has the target's files, but may lack any older one.
        let shipped = self.releases.shipped(clues, misfits);
        let shipped =
            shipped.map_err(|error| format!("The releases cannot be read ({error:#})."))??;
        let leads = self.locator.by_history(&shipped.commit, frames).map_err(|error| {
            format!("The shipped commit {} cannot be read ({error:#}).", shipped.commit.short())
        })?;
        Ok((shipped, leads))
    }

    fn read_history(
        &mut self,
        clues: &Clues<'_>,
        leads: &[Lead<'_>],
        firm: &[Location],
        found: &mut Findings,
    ) -> Result<()> {
        if leads.is_empty() && firm.is_empty() {
            return Ok(());
        }
        let (crash, repo, target) = (clues.crash, self.code.files.repo(), &self.code.target.commit);
        let (mut at, mut leads, mut range, mut released) = (target.clone(), leads, None, None);
        let leads_then;
        if let Some(shipped) = &found.shipped {
            (at, range) = (shipped.clone(), self.releases.range(clues, shipped)?);
            released = Some(repo.describe(shipped)?.committed);
        } else if let Some(seen) = crash.impact.first_seen
            && let Some(then) = repo.as_of(target, seen)?.filter(|then| then != target)
        {
            leads_then = self.locator.by_history(&then, &leads::frames(crash))?;
            (at, leads) = (then, &leads_then);
        }
        let footing = match &found.shipped_from {
            Some(from) if from.approximate => Footing::Approximate,
            Some(_) => Footing::Shipped,
            None => Footing::Unknown,
        };
        let scene = Scene { crash, at: &at, footing, leads, range: range.as_ref() };
        found.last_clean_release = range.as_ref().map(|range| range.clean.clone());
        let change;
        if leads.is_empty() {
            let lines = self.history.lines_then(&scene, firm)?;
            change = self.history.last_change(&at, lines.iter().map(|line| &line.path))?;
            found.suspect_commits = self.history.blame_off_stack(&scene, &lines)?;
        } else {
            let paths = commits::origins(leads).map(|(_, place)| &place.path);
            change = self.history.last_change(&at, paths)?;
            found.suspect_commits = self.history.blame(&scene, &mut found.notes)?;
        }
        found.last_change =
            change.map(|(path, commit)| Change { path, time: commit.committed, released });
        self.read_fix(clues, &scene, found)
    }

    fn read_fix(
        &mut self,
        clues: &Clues<'_>,
        scene: &Scene<'_>,
        found: &mut Findings,
    ) -> Result<()> {
        let Some(repair) = self.history.repair(scene, &self.code.target.commit)? else {
            return Ok(());
        };
        let (fix, impact) = (&repair.commit, &clues.crash.impact);
        if scene.footing == Footing::Unknown
            && impact.last_seen.is_some_and(|seen| fix.committed <= seen)
        {
            return Ok(());
        }
        let has_copy = |release: &CommitId| {
            Ok(self
                .history
                .repair(scene, release)?
                .is_some_and(|copy| copy.commit.subject == fix.subject))
        };
        let released_in = self.releases.first_with(clues, fix, has_copy)?;
        let newest = impact.versions.iter().rfind(|share| share.events > 0);
        if let Some((version, newest)) = released_in.as_ref().zip(newest)
            && version.starts_with(char::is_numeric)
            && version_order(&newest.name) >= version_order(version)
        {
            let (hash, newest) = (fix.id.short(), &newest.name);
            found.notes.push(format!(
                "{hash} changed the failing code in {version}, but {newest} still crashes."
            ));
            return Ok(());
        }
        found.likely_fixed_by = Some(fix.id.clone());
        found.likely_fix = Some(commits::likely_fix(repair, scene.footing, released_in));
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
