//! Swift Testing's console names a test without its type, or by a display name. The source says
//! which test that is.

use std::{collections::HashMap, sync::LazyLock};

use anyhow::Result;
use crashlane_checkout::{Snapshot, syntax::SourceFile};
use regex::Regex;

use crate::{regex, source::tests::test_methods};

/// By a function's name, or its display name in quotes.
#[derive(Default)]
pub struct Names(HashMap<String, Vec<Declared>>);

struct Declared {
    class: String,
    method: String,
    /// What the console calls its type.
    suite: String,
}

impl Names {
    pub fn of(files: &Snapshot, folder: &str) -> Result<Self> {
        let mut names = Self::default();
        for found in files.search("@Test", &format!("{folder}*.swift"), 1)? {
            if let Some(source) = files.source(&found.path)? {
                names.add(&source);
            }
        }
        Ok(names)
    }

    pub fn add(&mut self, source: &SourceFile) {
        static TEST: LazyLock<Regex> =
            LazyLock::new(|| regex(r#"@Test\b(?:\s*\(\s*("(?:[^"\\]|\\.)*"))?"#));
        static SUITE: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r#"(?s)@Suite\s*\(\s*("(?:[^"\\]|\\.)*").*?\b(?:struct|class|actor|enum)\s+(\w+)"#,
            )
        });
        let suites = SUITE.captures_iter(source.text()).map(|suite| suite.extract().1);
        let suites: HashMap<&str, &str> = suites.map(|[shown, name]| (name, shown)).collect();
        for (id, function) in test_methods(source) {
            let Some(attribute) = TEST.captures(source.text_of(function.node)) else { continue };
            let shown = match attribute.get(1) {
                Some(literal) => literal.as_str().replace("\\\"", "\""),
                None if function.name.contains(' ') => format!("\"{}\"", function.name),
                None => function.name.to_owned(),
            };
            let own_type = id.class().rsplit('$').next().unwrap_or_default();
            self.0.entry(shown).or_default().push(Declared {
                class: id.class().to_owned(),
                method: function.name.to_owned(),
                suite: (*suites.get(own_type).unwrap_or(&own_type)).to_owned(),
            });
        }
    }

    /// The class and method of the test `shown` while `suites` were open, outermost first.
    pub fn resolve(&self, suites: &[&str], shown: &str) -> (String, String) {
        let is_function = !shown.starts_with('"');
        let key = shown.split_once('(').filter(|_| is_function).map_or(shown, |(name, _)| name);
        let declared = self.0.get(key).map(Vec::as_slice).unwrap_or_default();
        let in_suite = |suite: &&str| declared.iter().find(|test| test.suite == *suite);
        match suites.last().and_then(in_suite) {
            Some(test) => (test.class.clone(), test.method.clone()),
            None => (suites.join("$"), key.to_owned()),
        }
    }
}
