//! Clues from frames: the crash's own, the lock holder's and those of the exceptions around it.

use std::collections::HashSet;

use anyhow::Result;
use crashlane_schema::{CommitId, Crash, Frame, Stack};
use crashlane_trace::Language;

use super::{
    clue::{Anchor, Clue, Standing},
    generated, moved, relay,
};
use crate::{
    counted,
    files::Files,
    leads::{self, Lead, Located, Locator},
    words,
};

/// The weight of a stack's first function. The next ones have 2/3 of it, 2/4, 2/5 and so on.
const CRASH_SITE: f64 = 100.0;
const LOCK_HOLDER: f64 = 120.0;
const OUTER_EXCEPTION: f64 = 45.0;
/// The share of its weight that is left to a frame which only relays its caller's mistake.
const RELAY: f64 = 0.45;
/// The share that goes to a file of the same name which fits the frame as well.
const TWIN: f64 = 0.9;
const ENTRY_POINT: f64 = 1.0;
/// How many frames above the first app frame may be the app's generated code.
const MOST_GENERATED: usize = 30;

#[derive(Clone, Copy)]
enum Role {
    Crashed,
    HeldLock,
    Wrapped,
}

pub fn clues(
    locator: &mut Locator<'_>,
    crash: &Crash,
    shipped: Option<&CommitId>,
    leads: &[Lead<'_>],
) -> Result<Vec<Clue>> {
    let whose = if crash.library.is_some() { "library" } else { "app" };
    let mut reader = Reader { whose, clues: Vec::new(), functions: HashSet::new() };
    let own = leads::app_stack(crash).or(crash.stacks.last());
    if let Some(holder) = &crash.lock_holder {
        let leads = locator.leads(shipped, &leads::app_frames(holder))?;
        reader.read(locator.target()?, holder, &leads, Role::HeldLock)?;
    }
    if let Some(own) = own {
        reader.read(locator.target()?, own, leads, Role::Crashed)?;
    }
    let is_other = |stack: &&Stack| !own.is_some_and(|own| std::ptr::eq(own, *stack));
    for outer in crash.stacks.iter().rev().filter(is_other).take(leads::MOST_STACKS) {
        let leads = locator.leads(shipped, &leads::app_frames(outer))?;
        reader.read(locator.target()?, outer, &leads, Role::Wrapped)?;
    }
    Ok(reader.clues)
}

/// Every stack of an Apple app's main thread starts there.
pub fn is_entry_point(frame: &Frame) -> bool {
    let is_main = |symbol: &str| symbol == "main" || symbol.ends_with(".$main()");
    Language::of(frame) == Language::Apple && frame.symbol.as_deref().is_some_and(is_main)
}

struct Reader {
    whose: &'static str,
    clues: Vec<Clue>,
    functions: HashSet<(String, u32)>,
}

impl Reader {
    fn read(
        &mut self,
        files: &mut Files,
        stack: &Stack,
        leads: &[Lead<'_>],
        role: Role,
    ) -> Result<()> {
        let mut position = 0.0;
        // Generated classes have no file here, so they may not have been taken for the app's.
        let above = stack.interrupted_frames().iter().take_while(|frame| !frame.in_app);
        for frame in above.take(MOST_GENERATED) {
            if let Some(clue) = generated::source(files, frame, stack, role.weight(position))? {
                position += self.push(files, clue)?;
            }
        }
        for (depth, lead) in leads.iter().enumerate() {
            let weight = role.weight(position);
            let Some(found) = &lead.on_target else {
                let clue = match generated::source(files, lead.frame, stack, weight)? {
                    Some(clue) => Some(clue),
                    None => moved::source(files, lead.frame, leads, weight)?,
                };
                position += clue.map_or(Ok(0.0), |clue| self.push(files, clue))?;
                continue;
            };
            let mut clue = Clue {
                path: found.location.path.clone(),
                anchor: Anchor::Frame(found.clone()),
                weight,
                standing: Standing::Firm,
                reason: role.reason(self.whose, depth, stack),
            };
            let has_caller = leads[depth + 1..].iter().any(|lead| lead.on_target.is_some());
            if is_entry_point(lead.frame) {
                (clue.weight, clue.standing) = (ENTRY_POINT, Standing::Weak);
                clue.reason = "The app starts here, whatever goes wrong later.".to_owned();
                self.push(files, clue)?;
            } else if let Some(why) = relay::reason(stack, lead, found).filter(|_| has_caller) {
                clue.weight *= RELAY;
                clue.reason = format!("{} {why}", clue.reason);
                self.push(files, clue)?;
            } else {
                position += self.push(files, clue)?;
                for clue in alternatives(files, lead, found, weight)? {
                    self.push(files, clue)?;
                }
            }
        }
        Ok(())
    }

    /// How far the clue moves the next one down: not at all if its function is already listed.
    fn push(&mut self, files: &mut Files, clue: Clue) -> Result<f64> {
        let is_new = self.functions.insert((clue.path.clone(), clue.locate(files)?.function_start));
        self.clues.extend(is_new.then_some(clue));
        Ok(f64::from(is_new))
    }
}

impl Role {
    fn weight(self, position: f64) -> f64 {
        let first = match self {
            Self::Crashed => CRASH_SITE,
            Self::HeldLock => LOCK_HOLDER,
            Self::Wrapped => OUTER_EXCEPTION,
        };
        first * 2.0 / (2.0 + position)
    }

    fn reason(self, whose: &str, depth: usize, stack: &Stack) -> String {
        let below = counted(depth as u64, &format!("{whose} frame"));
        match (self, depth) {
            (Self::Crashed, 0) => format!("The {whose}'s code crashed here."),
            (Self::Crashed, _) => format!("It led to the crash, {below} below it."),
            (Self::HeldLock, 0) => "It held the lock that the main thread waited for.".to_owned(),
            (Self::HeldLock, _) => format!("It led to the code that held the lock, {below} below."),
            (Self::Wrapped, _) => {
                let name = stack.exception_type.as_deref().and_then(|name| name.rsplit('.').next());
                format!("It is on the stack of the outer {}.", name.unwrap_or("exception"))
            }
        }
    }
}

/// Where else a frame's code may be: in a twin of its file, or in a function that was inlined.
fn alternatives(
    files: &mut Files,
    lead: &Lead<'_>,
    found: &Located,
    weight: f64,
) -> Result<Vec<Clue>> {
    let Some(origin) = &lead.origin else { return Ok(Vec::new()) };
    let function = found.location.function.as_deref().unwrap_or(&found.location.path);
    let clue = |path, anchor, reason| Clue {
        path,
        anchor,
        weight: weight * TWIN,
        standing: Standing::Related,
        reason,
    };
    let mut clues = Vec::new();
    if let Some(twin) = &origin.rival
        && files.has(twin)?
    {
        let own_name = function.rsplit('.').next().unwrap_or(function);
        let anchor = match lead.frame.line.filter(|_| origin.line_fits) {
            Some(line) => Anchor::Line(line),
            None => Anchor::Declaration(vec![own_name.to_owned()]),
        };
        clues.push(clue(twin.clone(), anchor, format!("It fits the frame of {function} as well.")));
    }
    if !origin.is_inlined {
        return Ok(clues);
    }
    let body = files.outline(&found.location.path)?.body_at(found.location.line);
    let paths = files.mentioning_near(&found.location.path, "inline fun")?;
    for (path, text) in paths.iter().zip(files.texts(&paths)?) {
        for (number, line) in (1..).zip(text.lines()) {
            let header = line.split_once("inline fun").and_then(|(_, rest)| rest.split('(').next());
            if let Some(name) = header.and_then(|header| words::names(header).last())
                && words::holds(&body, name)
            {
                let reason =
                    format!("The frame of {function} is in inlined code, and it calls {name}.");
                clues.push(clue(path.clone(), Anchor::Line(number), reason));
            }
        }
    }
    Ok(clues)
}
