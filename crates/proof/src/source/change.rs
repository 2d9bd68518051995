//! A change, split into what it does to the app and what it does to the tests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, is_test_path,
    syntax::{Function, SourceFile, ancestors, children, descendants, is_function, is_type},
};
use crashlane_schema::{ChangedFile, TestId};
use regex::Regex;

use super::{
    is_identifier, is_string, statements,
    tests::{shows_every_test, test_functions, test_methods},
};
use crate::{Outcome, TestRun};

pub struct Change {
    pub(crate) before: Snapshot,
    pub(crate) after: Snapshot,
    pub(crate) files: Vec<FileChange>,
}

pub struct FileChange {
    pub summary: ChangedFile,
    /// Parsed, where the file exists and is in a language that crashlane reads.
    pub old: Option<SourceFile>,
    pub new: Option<SourceFile>,
}

impl Change {
    pub fn between(before: &Snapshot, after: &Snapshot) -> Result<Self> {
        let mut files = Vec::new();
        for change in before.changes_to(after)? {
            let (old, new) = (before.source(&change.path)?, after.source(&change.path)?);
            // Some projects keep their tests beside the code.
            let ships = change.path.contains("src/main/")
                || (old.is_none() && change.path.starts_with("Sources/"));
            let is_test = is_test_path(&change.path) || (holds_tests(&old, &new) && !ships);
            let summary = ChangedFile {
                path: change.path,
                is_test,
                added: change.added,
                removed: change.removed,
            };
            files.push(FileChange { summary, old, new });
        }
        Ok(Self { before: before.clone(), after: after.clone(), files })
    }

    pub fn files(&self) -> impl Iterator<Item = &ChangedFile> {
        self.files.iter().map(|file| &file.summary)
    }

    pub fn diff(&self) -> Result<String> {
        self.before.diff_to(&self.after)
    }

    /// The test methods that it adds, in source order.
    pub fn new_tests(&self) -> Vec<TestId> {
        let ids = |source: &Option<SourceFile>| -> Vec<TestId> {
            source.iter().flat_map(test_methods).map(|(id, _)| id).collect()
        };
        let added_to = |file: &FileChange| {
            let old = ids(&file.old);
            ids(&file.new).into_iter().filter(move |id| !old.contains(id))
        };
        self.test_files().flat_map(added_to).collect()
    }

    /// The changed file that declares `test`.
    pub fn path_of(&self, test: &TestId) -> Option<&str> {
        let declares =
            |it: &&FileChange| it.new.iter().flat_map(test_methods).any(|it| it.0 == *test);
        self.test_files().find(declares).map(FileChange::path)
    }

    /// The test classes of the files that it adds or edits, each with its file.
    pub(crate) fn test_classes(&self) -> Vec<(TestId, String)> {
        let classes_in = |file: &FileChange| -> Vec<_> {
            let tests = file.new.iter().flat_map(test_methods);
            tests
                .filter_map(|(id, _)| Some((id.class().parse().ok()?, file.path().to_owned())))
                .collect()
        };
        Vec::from_iter(self.test_files().flat_map(classes_in).collect::<BTreeSet<_>>())
    }

    /// Whether its test files surely hold no test but those that passed in `run`.
    pub(crate) fn has_no_test_beyond(&self, run: &TestRun) -> bool {
        self.test_files().filter_map(|file| file.new.as_ref()).all(|source| {
            let has_passed = |(id, _): &(TestId, _)| run.outcome(id) == Outcome::Passed;
            shows_every_test(source) && test_methods(source).iter().all(has_passed)
        })
    }

    pub(crate) fn test_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|file| file.summary.is_test)
    }

    pub(crate) fn app_files(&self) -> impl Iterator<Item = &FileChange> {
        self.files.iter().filter(|file| !file.summary.is_test)
    }

    /// The old app with the new tests, and any new exception classes for them to expect.
    pub(crate) fn tests_alone(&self) -> Result<Snapshot> {
        let added =
            self.files.iter().filter(|file| file.summary.is_test || file.only_declares_errors());
        self.before.with_paths_from(&self.after, added.map(FileChange::path))
    }

    /// The new app with the old tests.
    pub(crate) fn app_alone(&self) -> Result<Snapshot> {
        self.before.with_paths_from(&self.after, self.app_files().map(FileChange::path))
    }
}

impl FileChange {
    pub fn path(&self) -> &str {
        &self.summary.path
    }

    pub fn holds_tests(&self) -> bool {
        holds_tests(&self.old, &self.new)
    }

    pub fn is_source(&self) -> bool {
        self.old.is_some() || self.new.is_some()
    }

    pub fn is_apple(&self) -> bool {
        self.old.iter().chain(&self.new).any(|source| !source.language.is_jvm())
    }

    /// One of the free functions `names` that its Swift or Objective-C calls more often than it did.
    pub fn gains_apple_call(&self, names: &[&str]) -> Option<String> {
        let called = |source: &Option<SourceFile>| -> Vec<String> {
            let Some(source) = source.as_ref().filter(|_| self.is_apple()) else {
                return Vec::new();
            };
            // Every view has an `init(coder:)` that only traps.
            let is_boilerplate = |call| {
                let function = ancestors(call).find(|&node| is_function(node));
                function.is_some_and(|function| {
                    source.tokens(function).contains(&"NSCoder") && statements(function).len() == 1
                })
            };
            let calls = descendants(source.root()).filter(|node| node.kind() == "call_expression");
            let callees =
                calls.filter_map(|call| call.child(0).filter(|&name| is_identifier(name)));
            let wanted = callees
                .filter(|&name| names.contains(&source.text_of(name)) && !is_boilerplate(name));
            wanted.map(|name| source.text_of(name).to_owned()).collect()
        };
        surplus(called(&self.new), called(&self.old)).into_iter().next()
    }

    /// Code that `pattern` finds more often than it did. It sees tokens joined by single spaces,
    /// so neither comments nor layout matter.
    pub fn gains(&self, pattern: &Regex) -> Option<String> {
        self.gains_among(pattern, |_| true).into_iter().next()
    }

    /// As [`Self::gains`], but blind to what strings say.
    pub fn gains_code(&self, pattern: &Regex) -> Option<String> {
        self.all_code_gained(pattern).into_iter().next()
    }

    pub fn all_code_gained(&self, pattern: &Regex) -> Vec<String> {
        self.gains_among(pattern, |token| !is_string(token))
    }

    fn gains_among(&self, pattern: &Regex, is_seen: fn(&&str) -> bool) -> Vec<String> {
        let found = |source: &Option<SourceFile>| -> Vec<String> {
            let code =
                tokens(source.as_ref()).into_iter().filter(is_seen).collect::<Vec<_>>().join(" ");
            pattern.find_iter(&code).map(|found| found.as_str().replace(" . ", ".")).collect()
        };
        surplus(found(&self.new), found(&self.old))
    }

    /// The names after each `throw` that it adds.
    pub fn newly_thrown(&self) -> Vec<&str> {
        fn thrown(source: Option<&SourceFile>) -> Vec<&str> {
            let tokens = tokens(source);
            let name = |words: &[_]| match *words {
                ["throw", "new", name] | ["throw", name, _] => Some(name),
                _ => None,
            };
            tokens.windows(3).filter_map(name).collect()
        }
        surplus(thrown(self.new.as_ref()), thrown(self.old.as_ref()))
    }

    /// The functions that it adds or edits.
    pub fn changed_functions(&self) -> Vec<Function<'_>> {
        let Some(new) = &self.new else { return Vec::new() };
        let old = self
            .old
            .iter()
            .flat_map(|old| old.functions().into_iter().map(|function| old.tokens(function.node)));
        let old: BTreeSet<Vec<&str>> = old.collect();
        new.functions()
            .into_iter()
            .filter(|function| !old.contains(&new.tokens(function.node)))
            .collect()
    }

    /// Whether it is a new file whose classes are all exceptions.
    fn only_declares_errors(&self) -> bool {
        let Some(source) = self.new.as_ref().filter(|_| self.old.is_none()) else { return false };
        let is_error = |class| {
            let header = source.tokens(class).into_iter().take_while(|&token| token != "{");
            header.skip_while(|token| !matches!(*token, "extends" | ":")).any(|name| {
                name.ends_with("Exception") || (self.is_apple() && name.ends_with("Error"))
            })
        };
        let mut declarations =
            children(source.root()).filter(|&node| is_type(node) || is_function(node));
        // A header has no definitions, yet is no exception class.
        !self.path().ends_with(".h") && declarations.all(|node| is_type(node) && is_error(node))
    }
}

/// The old text decides, so that an annotation cannot turn other code into a test.
fn holds_tests(old: &Option<SourceFile>, new: &Option<SourceFile>) -> bool {
    old.as_ref().or(new.as_ref()).is_some_and(|source| !test_functions(source).is_empty())
}

pub fn tokens(source: Option<&SourceFile>) -> Vec<&str> {
    source.map(|source| source.tokens(source.root())).unwrap_or_default()
}

/// What is left of `items` after taking out one for each of `others`.
pub fn surplus<T: Ord>(items: Vec<T>, others: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut counts = BTreeMap::new();
    for other in others {
        *counts.entry(other).or_insert(0_usize) += 1;
    }
    let mut is_matched = |item: &T| {
        counts
            .get_mut(item)
            .is_some_and(|count| count.checked_sub(1).map(|less| *count = less).is_some())
    };
    items.into_iter().filter(|item| !is_matched(item)).collect()
}

#[cfg(test)]
mod tests {
    use crashlane_checkout::Repo;
    use crashlane_testkit::git::TestRepo;

    use super::*;
    use crate::{End, runner::junit::Report};

    #[test]
    fn a_run_stands_for_the_test_files_only_if_their_old_tests_passed_in_it_too() {
        let work = TestRepo::default();
        let commits = ["", "@Test void added() {}"].map(|more| {
            let test = format!("class CartTest {{ @Test void old() {{}} {more} }}");
            work.write("src/test/java/CartTest.java", test).commit("Test the cart")
        });
        let repo = Repo::open(work.path()).unwrap();
        let [before, after] = commits.map(|commit| repo.snapshot(&commit).unwrap());
        let change = Change::between(&before, &after).unwrap();

        for (name, result, expected) in [
            ("old", "", true),
            ("other", "", false),
            ("old", "<skipped/>", false),
            ("old", "<failure>broken</failure>", false),
        ] {
            let xml = format!(
                "<testsuite><testcase classname='CartTest' name='added'/>
                <testcase classname='CartTest' name='{name}'>{result}</testcase></testsuite>"
            );
            let mut report = Report::default();
            report.add(&xml).unwrap();
            let run = TestRun::new(End::Exited(0), report, String::new());
            assert_eq!(change.has_no_test_beyond(&run), expected, "{name} {result}");
        }
    }
}
