//! Public declarations must survive a patch so that their callers still compile. New ones are allowed.

mod declaration;
mod objective_c;

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::syntax::Language;

use self::declaration::{Declaration, declarations};
use crate::source::change::{Change, FileChange};

pub fn faults(change: &Change) -> Result<Vec<String>> {
    let kept = Survivors::of(change);
    let mut faults = Vec::new();
    for file in change.app_files() {
        let lost = match &file.old {
            Some(old) if old.language == Language::ObjectiveC => {
                objective_c::lost(change, file.path(), old)?
            }
            Some(old) => {
                let mut own = declarations(old).into_iter().filter(|old| !old.is_inherited);
                let lost = own.find(|old| kept.serving(old).is_none());
                lost.map(|lost| lost.name.to_owned())
            }
            None => None,
        };
        let path = file.path();
        faults.extend(lost.map(|name| format!("{path} removes or alters the public `{name}`.")));
    }
    Ok(faults)
}

/// A public constant whose value changes, for every user of it and not just the crash's.
pub fn changed_constant(change: &Change) -> Option<(&FileChange, &str)> {
    let kept = Survivors::of(change);
    change.app_files().find_map(|file| {
        let changed = declarations(file.old.as_ref()?).into_iter().find(|old| {
            old.value.is_some() && kept.serving(old).is_some_and(|new| new.value != old.value)
        })?;
        Some((file, changed.name))
    })
}

/// The declarations of all changed files, since one may move between them.
struct Survivors<'a>(BTreeMap<&'a str, Vec<Declaration<'a>>>);

impl<'a> Survivors<'a> {
    fn of(change: &'a Change) -> Self {
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for new in change.app_files().flat_map(|file| &file.new).flat_map(declarations) {
            by_name.entry(new.name).or_default().push(new);
        }
        Self(by_name)
    }

    fn serving(&self, old: &Declaration<'a>) -> Option<&Declaration<'a>> {
        let serving = self.0.get(old.name)?.iter().filter(|new| new.serves_callers_of(old));
        serving.min_by_key(|new| new.value != old.value)
    }
}
