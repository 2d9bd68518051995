//! Which code to look at first.

use std::collections::HashSet;

use crashlane_schema::{LineBasis, Location, Suspect};

use crate::leads::Lead;

/// Generated code can put a whole file on one line.
const LONGEST_CODE: usize = 300;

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

/// The located frames in stack order, one for each function.
pub fn rank(leads: &[Lead<'_>]) -> Vec<Suspect> {
    let mut functions = HashSet::new();
    let suspect = |(depth, lead): (usize, &'_ Lead<'_>)| {
        let found = lead.on_target.as_ref()?;
        let reason = match depth {
            0 => "The app's code crashed here.".to_owned(),
            _ => format!(
                "It led to the crash, {} below it.",
                crate::counted(depth as u64, "app frame")
            ),
        };
        functions.insert((found.location.path.clone(), found.function_start)).then(|| Suspect {
            location: found.location.clone(),
            code: found.code.as_ref().map(|code| code.chars().take(LONGEST_CODE).collect()),
            reason,
        })
    };
    leads.iter().enumerate().filter_map(suspect).collect()
}
