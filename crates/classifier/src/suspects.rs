//! Which code to look at first.
//!
//! Each signal gives clues with plain weights: the `stack`, names in the `message`, `references`
//! from the failing code and, when no frame leads anywhere, users of the `library` that threw.

mod clue;
mod generated;
mod library;
mod message;
mod moved;
mod references;
mod relay;
mod stack;

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use crashlane_schema::{CommitId, Crash, LineBasis, Location, Suspect};

use self::clue::{Clue, Standing};
use crate::{
    Code,
    cache::remembered,
    counted,
    files::Files,
    leads::{Lead, Locator},
};

/// How many files from off the stack are listed.
const MOST_OFF_STACK: usize = 5;
/// A file off the stack weighs this much more if it changed within so many days.
const RECENT_FACTOR: f64 = 1.5;
const RECENT_DAYS: i64 = 30;
/// Generated code can put a whole file on one line.
const LONGEST_CODE: usize = 300;
const STRANGERS: &str = "The report shows code that this repository never mentions. Unless that is \
                         a library's, it is from another app: check `--repo`.";

#[derive(Default)]
pub struct Ranking {
    pub suspects: Vec<Suspect>,
    /// The suspects that the report itself points at.
    pub firm: Vec<Location>,
    pub implicates_app: bool,
    pub notes: Vec<String>,
}

/// The places of the frames under the first, each once. A function that already has a place gets
/// no second one without a line of its own.
pub fn callers(leads: &[Lead<'_>]) -> Vec<Location> {
    let (mut lines, mut functions) = (HashSet::new(), HashSet::new());
    let mut callers = Vec::new();
    for (depth, lead) in leads.iter().enumerate() {
        let Some(found) = &lead.on_target else { continue };
        let Location { path, line, line_basis, .. } = &found.location;
        let is_new_line = lines.insert((path, line));
        let is_new_function = functions.insert((path, found.function_start));
        if depth > 0 && is_new_line && (is_new_function || *line_basis != LineBasis::Symbol) {
            callers.push(found.location.clone());
        }
    }
    callers
}

/// Whether a stack runs through the app's code, which is all that is known with no repository.
pub fn runs_through_app(crash: &Crash) -> bool {
    let stacks = crash.stacks.iter().chain(&crash.lock_holder);
    let mut frames = stacks.flat_map(|stack| stack.interrupted_frames());
    frames.any(|frame| frame.in_app && !stack::is_entry_point(frame))
}

pub struct Ranker<'a> {
    code: &'a Code,
    recent: HashMap<CommitId, HashMap<String, i64>>,
}

impl<'a> Ranker<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self { code, recent: HashMap::new() }
    }

    /// `leads` are those of the crash site and its callers.
    pub fn rank(
        &mut self,
        locator: &mut Locator<'_>,
        crash: &Crash,
        shipped: Option<&CommitId>,
        leads: &[Lead<'_>],
    ) -> Result<Ranking> {
        let mut clues = stack::clues(locator, crash, shipped, leads)?;
        let files = locator.target()?;
        let mut notes = Vec::new();
        if let Err(error) = self.look_off_stack(files, crash, shipped, &mut clues) {
            notes.push(format!("No code off the stack was searched ({error:#})."));
        }
        clues.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        let implicates_app =
            runs_through_app(crash) || clues.iter().any(|clue| clue.standing == Standing::Firm);
        if !implicates_app && message::has_strangers(files, crash).unwrap_or(false) {
            notes.push(STRANGERS.to_owned());
        }

        let (mut suspects, mut firm, mut functions) = (Vec::new(), Vec::new(), HashSet::new());
        for clue in &clues {
            let found = clue.locate(files)?;
            if functions.insert((&clue.path, found.function_start)) {
                if clue.standing == Standing::Firm {
                    firm.push(found.location.clone());
                }
                let caveat = if clue.standing == Standing::Weak { "A weak lead. " } else { "" };
                suspects.push(Suspect {
                    location: found.location,
                    code: found.code.map(|code| code.chars().take(LONGEST_CODE).collect()),
                    reason: format!("{caveat}{}", clue.reason),
                });
            }
        }
        notes.extend(files.absent.take().map(|path| {
            format!("This copy of the repository lacks the content of {path}. Use a full clone.")
        }));
        Ok(Ranking { suspects, firm, implicates_app, notes })
    }

    fn look_off_stack(
        &mut self,
        files: &mut Files,
        crash: &Crash,
        shipped: Option<&CommitId>,
        on_stack: &mut Vec<Clue>,
    ) -> Result<()> {
        let is_placed = on_stack.iter().any(|clue| clue.standing == Standing::Firm);
        // The app's frames lead nowhere, so the report is obfuscated or another app's.
        let is_lost = !is_placed && runs_through_app(crash);
        let mut found = Vec::new();
        for named in message::clues(files, crash, is_placed, is_lost)? {
            match on_stack.iter_mut().find(|clue| clue.path == named.clue.path) {
                Some(clue) if named.corroborates => clue.add(named.clue),
                Some(_) => {}
                None => found.push(named.clue),
            }
        }
        if is_placed {
            found.extend(references::clues(files, on_stack)?);
        } else if !is_lost {
            let mut users = library::clues(files, crash)?;
            // They share the message's words with the clues above, and are no second witness.
            users.retain(|user| found.iter().all(|named| named.path != user.path));
            found.extend(users);
        }
        found.retain(|clue| on_stack.iter().all(|other| other.path != clue.path));

        let mut found = clue::by_file(found);
        if !found.is_empty() {
            self.favour_recent(&mut found, shipped);
        }
        found.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        on_stack.extend(found.into_iter().take(MOST_OFF_STACK));
        Ok(())
    }

    fn favour_recent(&mut self, clues: &mut [Clue], shipped: Option<&CommitId>) {
        let at = shipped.unwrap_or(&self.code.target.commit);
        let read = || self.code.files.repo().recently_changed(at, RECENT_DAYS);
        // The clues stand without it, and blame reports a history that cannot be read.
        let Ok(ages) = remembered(&mut self.recent, at.clone(), read) else { return };
        for clue in clues {
            if let Some(age) = ages.get(&clue.path) {
                let span = counted(age.unsigned_abs() + 1, "day");
                clue.weight *= RECENT_FACTOR;
                clue.reason += &format!(" Its file changed in the {span} up to {}.", at.short());
            }
        }
    }
}
