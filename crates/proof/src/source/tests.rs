//! Finding tests in source files.

use std::collections::BTreeSet;

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_stem, is_test_path,
    syntax::{
        Function, Language, SourceFile, ancestors, child_of_kind, descendants, is_function, is_type,
    },
};
use crashlane_schema::TestId;
use tree_sitter::Node;

use super::{
    CALLS, annotations,
    assertions::{Reader, checks_result},
    callee,
    change::Change,
    is_any,
};

pub const TEST_ANNOTATIONS: &[&str] = &["Test", "ParameterizedTest", "RepeatedTest"];

/// A test id, with the file that declares it.
pub struct TestSource {
    pub id: TestId,
    pub path: String,
    pub source: SourceFile,
    /// The helpers of other test files that it calls and that assert, each with its class.
    borrowed: Vec<(String, String)>,
}

impl TestSource {
    /// Looks in the changed files, then in files named after the class.
    pub fn find(change: &Change, id: &TestId) -> Result<Option<Self>> {
        let class = id.class().rsplit('.').next().and_then(|name| name.split('$').next());
        let by_name = change
            .after
            .paths()?
            .filter(|path| Language::of(path).is_some() && Some(file_stem(path)) == class);
        for path in change.test_files().map(|file| file.path()).chain(by_name) {
            if let Some(source) = change.after.source(path)? {
                let mut found =
                    Self { id: id.clone(), path: path.to_owned(), source, borrowed: Vec::new() };
                if !found.methods().is_empty() {
                    found.borrowed = asserting_helpers(&change.after, &found.source)?;
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// Whether `method` checks a result of the app's at or after `line`, where it crashed.
    pub fn checks_result(&self, method: &Function<'_>, line: u32) -> bool {
        self.reader().checks_result(method, line)
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader::new(&self.source).borrowing(&self.borrowed)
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

fn asserting_helpers(files: &Snapshot, test: &SourceFile) -> Result<Vec<(String, String)>> {
    let calls = descendants(test.root()).filter(|&node| is_any(node, CALLS));
    let names = calls.filter_map(|call| callee(test, call));
    let called: BTreeSet<&str> =
        names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).collect();
    let declares =
        format!(r"(fun|func|void)[ )]+({})[(<:]", Vec::from_iter(called.clone()).join("|"));
    let mut helpers = Vec::new();
    for found in files.search(&declares, "*[Tt]est*", 1)? {
        let Some(source) = files.source(&found.path)?.filter(|_| is_test_path(&found.path)) else {
            continue;
        };
        let tests: Vec<_> = test_functions(&source).iter().map(|test| test.node).collect();
        for function in source.functions() {
            if called.contains(function.name)
                && !tests.contains(&function.node)
                && checks_result(&source, &function, 0)
            {
                let class = function.types.last().copied().unwrap_or_default();
                helpers.push((class.to_owned(), function.name.to_owned()));
            }
        }
    }
    Ok(helpers)
}

/// A file's JUnit, XCTest and Swift Testing tests. A Swift or Objective-C id names no module, and
/// a `@Test` function outside any type has no id, so it is left out.
pub fn test_methods(source: &SourceFile) -> Vec<(TestId, Function<'_>)> {
    let tests = test_functions(source).into_iter();
    tests.filter_map(|function| Some((id_of(source, &function)?, function))).collect()
}

pub fn test_functions(source: &SourceFile) -> Vec<Function<'_>> {
    let tokens = source.tokens(source.root());
    let goes_by_name = if source.language.is_jvm() {
        tokens.windows(2).any(|words| matches!(words, ["extends" | ":", "TestCase"]))
    } else {
        tokens.iter().any(|word| word.starts_with("XCT") || word.starts_with("<XCTest/"))
    };
    let is_test = |function: &Function<'_>| {
        annotations(source, function.node).iter().any(|(name, _)| TEST_ANNOTATIONS.contains(name))
            || (goes_by_name
                && function.name.starts_with("test")
                && (source.language.is_jvm() || xctest_would_run(source, function.node)))
    };
    source.functions().into_iter().filter(is_test).collect()
}

/// Whether a runner can find no test in the file but its [`test_methods`], each under its own name:
/// none is inherited, overloaded, or made by an annotation that crashlane does not know.
pub fn shows_every_test(source: &SourceFile) -> bool {
    const PLAIN: &[&str] = &["Test", "Before", "BeforeEach", "After", "AfterEach"];
    const INDIRECT: &[&str] =
        &["extends", "implements", "as", "typealias", "@interface", "annotation"];
    let tokens = source.tokens(source.root());
    let marks = Vec::from_iter(tokens.windows(2).filter(|it| it[0] == "@").map(|it| it[1]));
    let names = BTreeSet::from_iter(test_methods(source).into_iter().map(|(id, _)| id));
    source.language.is_jvm()
        && marks.iter().all(|mark| PLAIN.contains(mark))
        && marks.iter().filter(|&&mark| mark == "Test").count() == names.len()
        && !tokens.iter().any(|token| INDIRECT.contains(token))
        && source.nodes(|kind| kind == "delegation_specifier").is_empty()
}

/// XCTest runs the instance methods of a subclass that it can see and that take no arguments.
fn xctest_would_run(source: &SourceFile, method: Node<'_>) -> bool {
    let mut header = source.tokens(method).into_iter().take_while(|&token| token != "{");
    let owner = ancestors(method).find(|&node| is_type(node) || is_function(node));
    let may_be_test_case = owner.is_some_and(|owner| {
        owner.kind() == "class_implementation"
            || child_of_kind(owner, &["extension", "inheritance_specifier"]).is_some()
    });
    may_be_test_case
        && child_of_kind(method, &["parameter", "method_parameter"]).is_none()
        && !header.any(|word| matches!(word, "private" | "fileprivate" | "static" | "class" | "+"))
}

pub fn id_of(source: &SourceFile, method: &Function<'_>) -> Option<TestId> {
    let package = source.package().map(|package| format!("{package}.")).unwrap_or_default();
    // Swift spells a nested type with dots where it extends one.
    let class = method.types.join("$").replace('.', "$");
    format!("{package}{class}#{}", method.name).parse().ok().filter(|_| !class.is_empty())
}

#[cfg(test)]
mod plain_files {
    use super::*;

    #[test]
    fn a_file_shows_every_test_only_if_none_could_come_from_elsewhere() {
        for (path, text, expected) in [
            ("T.java", "class T { @Before void up() {} @Test void a() {} void help() {} }", true),
            ("T.kt", "class T {\n@Test fun a() { val n: Int = 1 }\n}\n", true),
            ("T.java", "class T extends Base { @Test void a() {} }", false),
            ("T.java", "class T implements Contract { @Test void a() {} }", false),
            ("T.java", "@RunWith(Suite.class) class T { @Test void a() {} }", false),
            ("T.java", "class T { @Test void a() {} @TestFactory Object b() {} }", false),
            ("T.java", "class T { @Test void a() {} @Test void a(TestInfo it) {} }", false),
            ("T.java", "@Test class T { public void a() {} }", false),
            ("T.kt", "class T : Base() {\n@Test fun a() {}\n}\n", false),
            ("T.kt", "import a.Test as After\nclass T {\n@After fun a() {}\n}\n", false),
            ("T.swift", "struct T { @Test func a() {} }", false),
        ] {
            let source = SourceFile::parse(path, text.to_owned()).unwrap();
            assert_eq!(shows_every_test(&source), expected, "{text}");
        }
    }
}
