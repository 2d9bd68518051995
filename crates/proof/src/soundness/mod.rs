//! Gate 5: what a patch may not do, whatever the tests say.

mod api;
mod catches;
mod cautions;
mod configuration;
mod files;
mod test_awareness;
#[cfg(test)]
mod tests;
mod weakening;

use anyhow::Result;
use crashlane_checkout::syntax::{Language, SourceFile};

pub use self::{
    cautions::{cautions, loose_assertion, off_stack},
    files::changes_app,
};
use crate::{
    runner::Runner,
    source::{
        change::{Change, FileChange},
        tests::TestSource,
    },
};

/// Every reason why the change is unsound. `site` is the file that threw `exception`.
/// A patch that cannot be built here has no `runner`, and may have no `test`.
pub fn faults(
    change: &Change,
    runner: Option<&dyn Runner>,
    (site, exception): (&str, Option<&str>),
    test: Option<&TestSource>,
) -> Result<Vec<String>> {
    let mut faults = files::faults(change, runner, site, false)?;
    faults.extend(code_faults(change, exception, test)?);
    Ok(faults)
}

/// As [`faults`], for a patch that will not be called proven. It may also change keep rules, an
/// Android manifest or an Info.plist, for which [`cautions`] has a caution.
pub fn unproven_faults(
    change: &Change,
    runner: Option<&dyn Runner>,
    (site, exception): (&str, Option<&str>),
    test: Option<&TestSource>,
) -> Result<Vec<String>> {
    let mut faults = files::faults(change, runner, site, true)?;
    faults.extend(code_faults(change, exception, test)?);
    Ok(faults)
}

fn code_faults(
    change: &Change,
    exception: Option<&str>,
    test: Option<&TestSource>,
) -> Result<Vec<String>> {
    let mut faults = Vec::from_iter(change.test_files().filter_map(weakening::fault));
    faults.extend(api::faults(change)?);
    for file in change.app_files() {
        faults.extend(catches::faults(file));
        faults.extend(test_awareness::faults(&change.before, file, test, exception)?);
    }
    Ok(faults)
}

/// A file that the rules above could not read in full: it has a syntax error, or syntax that the
/// grammar lacks.
pub fn unreadable(change: &Change) -> Option<String> {
    let is_unreadable = |file: &&FileChange| {
        let Some(new) = &file.new else { return false };
        // The grammars stumble over some sound files, and most of all over the macros that fill
        // Objective-C's headers, new files and tests.
        let has_macros = new.language == Language::ObjectiveC
            && (file.old.is_none() || file.summary.is_test || file.path().ends_with(".h"));
        if has_macros || file.old.as_ref().is_some_and(|old| old.root().has_error()) {
            ![[0; 4], file.old.as_ref().map(damage).unwrap_or_default()].contains(&damage(new))
        } else {
            new.root().has_error()
        }
    };
    let file = change.files.iter().find(is_unreadable)?;
    Some(format!(
        "{} uses syntax that crashlane cannot read, so it was not checked; write it more plainly.",
        file.path()
    ))
}

/// How many brackets of each kind are unmatched, and how many catches went unread.
fn damage(source: &SourceFile) -> [usize; 4] {
    let tokens = source.tokens(source.root());
    let count = |sign| tokens.iter().filter(|token| token.trim_start_matches('@') == sign).count();
    let unmatched = |open, close| count(open).abs_diff(count(close));
    [unmatched("{", "}"), unmatched("(", ")"), unmatched("[", "]"), catches::unread_catches(source)]
}
