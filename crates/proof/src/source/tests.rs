//! Finding tests in source files.

use anyhow::Result;
use crashlane_checkout::{
    file_stem,
    syntax::{Function, SourceFile, is_provable},
};
use crashlane_schema::TestId;

use super::{annotations, change::Change};

pub const TEST_ANNOTATIONS: &[&str] = &["Test", "ParameterizedTest", "RepeatedTest"];

/// A test id, with the file that declares it.
pub struct TestSource {
    pub id: TestId,
    pub path: String,
    pub source: SourceFile,
}

impl TestSource {
    /// Looks in the changed files, then in files named after the class.
    pub fn find(change: &Change, id: &TestId) -> Result<Option<Self>> {
        let class = id.class().rsplit('.').next().and_then(|name| name.split('$').next());
        let by_name = change
            .after
            .paths()?
            .filter(|path| is_provable(path) && Some(file_stem(path)) == class);
        for path in change.test_files().map(|file| file.path()).chain(by_name) {
            if let Some(source) = change.after.source(path)? {
                let found = Self { id: id.clone(), path: path.to_owned(), source };
                if !found.methods().is_empty() {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// The one method that the id names, or every test of its class.
    pub fn methods(&self) -> Vec<Function<'_>> {
        let is_named = |id: &TestId| {
            self.id.covers_class(id.class())
                && self.id.method().is_none_or(|name| Some(name) == id.method())
        };
        test_methods(&self.source)
            .into_iter()
            .filter(|(id, _)| is_named(id))
            .map(|(_, method)| method)
            .collect()
    }
}

pub fn test_methods(source: &SourceFile) -> Vec<(TestId, Function<'_>)> {
    let is_junit3 = source.text().contains("TestCase")
        && source
            .tokens(source.root())
            .windows(2)
            .any(|words| matches!(words, ["extends" | ":", "TestCase"]));
    let is_test = |function: &Function<'_>| {
        annotations(source, function.node).iter().any(|(name, _)| TEST_ANNOTATIONS.contains(name))
            || (is_junit3 && function.name.starts_with("test"))
    };
    let tests = source.functions().into_iter().filter(is_test);
    tests.filter_map(|function| Some((id_of(source, &function)?, function))).collect()
}

pub fn id_of(source: &SourceFile, method: &Function<'_>) -> Option<TestId> {
    let package = source.package().map(|package| format!("{package}.")).unwrap_or_default();
    format!("{package}{}#{}", method.types.join("$"), method.name).parse().ok()
}
