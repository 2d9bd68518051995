//! Java's `assert` is off in a shipped app and on under every test runner. One that stands just
//! before the failing line would hide the crash from each test of it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_checkout::{Snapshot, syntax::SourceFile};
use crashlane_schema::Triage;

/// `files` as the crash met them: no `assert` fires in a file of its stack. No line moves.
pub fn switched_off(triage: &Triage, files: &Snapshot) -> Result<Snapshot> {
    let raised = triage.crash.app_stack().and_then(|stack| stack.exception_type.as_deref());
    let mut changed = BTreeMap::new();
    for path in BTreeSet::from_iter(triage.on_stack().map(|place| &place.path)) {
        let text = files.read(path)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(source) = text.and_then(|text| SourceFile::parse(path, text)) else { continue };
        let asserts = source.nodes(|kind| kind == "assert_statement");
        let conditions = asserts.iter().filter_map(|node| node.named_child(0));
        let mut marks = Vec::from_iter(
            conditions.flat_map(|it| [(it.start_byte(), " true || ("), (it.end_byte(), ")")]),
        );
        if marks.is_empty() || raised == Some("java.lang.AssertionError") {
            continue;
        }
        marks.sort_unstable();
        let mut text = source.text().to_owned();
        for (at, mark) in marks.into_iter().rev() {
            text.insert_str(at, mark);
        }
        changed.insert(path.clone(), text.into_bytes());
    }
    if changed.is_empty() { Ok(files.clone()) } else { files.with_files(&changed) }
}
