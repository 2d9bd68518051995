//! Gate 5: what a patch may not do, whatever the tests say.

mod api;
mod catches;
mod cautions;
mod files;
mod test_awareness;
#[cfg(test)]
mod tests;
mod weakening;

use anyhow::Result;
use crashlane_checkout::syntax::SourceFile;

pub use self::{
    cautions::{cautions, off_stack},
    files::changes_app,
};
use crate::{
    runner::Runner,
    source::{change::Change, tests::TestSource},
};

/// Every reason why the change is unsound. `site` is the file that threw `exception`.
/// A patch that cannot be built here has no `runner`, and may have no `test`.
pub fn faults(
    change: &Change,
    runner: Option<&dyn Runner>,
    (site, exception): (&str, Option<&str>),
    test: Option<&TestSource>,
) -> Result<Vec<String>> {
    let mut faults = files::faults(change, runner, site)?;
    faults.extend(change.test_files().filter_map(weakening::fault));
    faults.extend(api::faults(change));
    for file in change.app_files() {
        faults.extend(catches::faults(file));
        faults.extend(test_awareness::faults(file, test, exception));
    }
    Ok(faults)
}

/// A file that compiles but that the rules above could not read in full.
pub fn unreadable(change: &Change) -> Option<String> {
    let has_error = |source: &Option<SourceFile>| {
        source.as_ref().is_some_and(|source| source.root().has_error())
    };
    let file = change.files.iter().find(|file| has_error(&file.new) && !has_error(&file.old))?;
    Some(format!(
        "{} uses syntax that crashlane cannot read, so it was not checked; write it more plainly.",
        file.path()
    ))
}
