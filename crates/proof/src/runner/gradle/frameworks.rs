//! The test libraries that a module's scripts put on its unit tests' class path.

use std::sync::LazyLock;

use regex::bytes::RegexSet;

use super::script::{self, pattern};

/// They match coordinates, and also names such as `Libs.mockitoCore`.
const FRAMEWORKS: &[(&str, &str)] = &[
    (
        "JUnit 4",
        r#"junit:junit|junit_?4|vintage|test-junit\b|test\.ext:junit|[^.]\w+\.junit *(?:[)\n]|$)"#,
    ),
    ("JUnit 5", r"jupiter|junit_?5"),
    ("kotlin.test", r#"kotlin[-._]?test|kotlin\( *"test"#),
    ("Kotest", "kotest"),
    ("TestNG", "testng"),
    ("Robolectric", "robolectric"),
    ("AndroidX Test", r"androidx[._]?test"),
    ("Compose UI Test", r"ui[-._]?test[-._]?junit"),
    ("MockK", r"mockk"),
    ("Mockito", "mockito"),
    ("Mockito-Kotlin", r"mockito[-._]?kotlin"),
    ("kotlinx-coroutines-test", r"coroutines[-._]?test"),
    ("Turbine", "turbine"),
    ("Truth", r"truth"),
    ("AssertJ", "assertj"),
    ("Hamcrest", "hamcrest"),
    ("MockWebServer", "mockwebserver"),
];

pub const MULTIPLATFORM: &[&str] = &["kotlin.test", "Kotest", "kotlinx-coroutines-test", "Turbine"];

/// The declarations of unit-test dependencies in a plain script.
pub fn test_dependencies(text: &str) -> String {
    let configuration = pattern!(
        r#"\btest(?:[A-Z]\w*)?(?:Implementation|Api|Compile|CompileOnly|RuntimeOnly)\b"?"#
    );
    // Multiplatform modules declare them inside a source set.
    let source_set = pattern!(
        r#"\b(?:common|jvm|desktop|androidUnit|androidHost)Test\b(?:"\)| by \w+|\.dependencies)? *\{"#
    );
    let found =
        script::statements(text, configuration).into_iter().chain(script::blocks(text, source_set));
    found.map(|(_, declared)| format!("{declared}\n")).collect()
}

/// What a module passes on to those that depend on it.
pub fn exported_dependencies(text: &str) -> String {
    let found = script::statements(text, pattern!(r"\bapi\b"));
    found.iter().map(|(_, declared)| format!("{declared}\n")).collect()
}

/// Whether `dependencies` name the project at `path`, as a string or a type-safe accessor.
pub fn names_project(dependencies: &str, path: &str) -> bool {
    let letters = |text: &str| text.replace(['-', '_', ':', '.'], "").to_lowercase();
    let projects =
        pattern!(r#"\bproject\([^")]*"([^"]*)"|\bprojects\.([\w.]+)"#).captures_iter(dependencies);
    projects
        .filter_map(|found| found.get(1).or(found.get(2)))
        .any(|name| letters(name.as_str()) == letters(path))
}

pub fn named_in(dependencies: &str) -> Vec<String> {
    static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
        let patterns = FRAMEWORKS.iter().map(|(_, pattern)| format!("(?i-u:{pattern})"));
        RegexSet::new(patterns).expect("built-in patterns are valid")
    });
    PATTERNS
        .matches(dependencies.as_bytes())
        .iter()
        .map(|index| FRAMEWORKS[index].0.to_owned())
        .collect()
}
