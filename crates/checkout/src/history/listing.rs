//! A file as rows of words and signs, without comments or spacing, grouped by function.

use std::collections::HashSet;

use crate::syntax::{self, SourceFile};

/// Signs that formatters add and remove.
pub(super) const LAYOUT_SIGNS: &[&str] = &["{", "}", ",", ";"];
const KEYWORDS: &str = "as boolean break case catch continue do double else false final float for \
    fun func guard if in instanceof int is it let long new nil null override private public \
    return self static super switch this throw true try val var void when while";

/// A file's code by function. All that lies outside functions is one more scope, as is the whole
/// of a file that is not parsed.
#[derive(Default)]
pub(super) struct Listing {
    pub scopes: Vec<Scope>,
}

pub(super) struct Scope {
    pub function: Option<Signature>,
    pub rows: Vec<Row>,
}

#[derive(PartialEq)]
pub(super) struct Signature {
    pub types: String,
    pub name: String,
    parameters: String,
}

/// A line that holds code.
pub(super) struct Row {
    pub number: u32,
    pub words: Vec<String>,
}

impl Listing {
    pub fn new(path: &str, text: &str) -> Self {
        let source = SourceFile::parse(path, text.to_owned());
        let code = source.as_ref().map_or_else(|| text.to_owned(), without_comments);
        let rows = (1..).zip(code.lines()).map(|(number, line)| Row { number, words: words(line) });
        let mut rows = rows.filter(|row| !row.words.is_empty()).peekable();
        let mut until =
            |last| std::iter::from_fn(|| rows.next_if(|row| row.number <= last)).collect();
        let (mut scopes, mut outside) = (Vec::new(), Vec::<Vec<Row>>::new());
        if let Some(source) = &source {
            for function in source.functions() {
                let kinds = ["formal_parameters", "function_value_parameters"];
                let parameters = syntax::child_of_kind(function.node, &kinds);
                let parameters = parameters.map(|node| source.tokens(node)).unwrap_or_default();
                let signature = Signature {
                    types: function.types.join("."),
                    name: function.name.to_owned(),
                    parameters: parameters.concat().replace(',', ""),
                };
                outside.push(until(function.lines.start() - 1));
                scopes
                    .push(Scope { function: Some(signature), rows: until(*function.lines.end()) });
            }
        }
        outside.push(until(u32::MAX));
        scopes.push(Scope { function: None, rows: outside.into_iter().flatten().collect() });
        // This drops nested functions, whose rows went to the function around them.
        scopes.retain(|scope| !scope.rows.is_empty());
        Self { scopes }
    }

    pub fn signatures(&self) -> impl Iterator<Item = &Signature> {
        self.scopes.iter().filter_map(|scope| scope.function.as_ref())
    }
}

impl Scope {
    pub fn lines(&self) -> Vec<&[String]> {
        self.rows.iter().map(|row| row.words.as_slice()).collect()
    }

    pub fn holds(&self, words: &[String]) -> bool {
        self.rows.iter().any(|row| row.words == words)
    }

    pub fn calls(&self, name: &str) -> bool {
        let mentions = self.rows.iter().flat_map(|row| &row.words).filter(|word| *word == name);
        mentions.count() > usize::from(self.is_named(name))
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.function.as_ref().is_some_and(|function| function.name == name)
    }

    /// The rows that say something, without the function's name and annotations.
    pub fn body(&self) -> HashSet<&[String]> {
        let is_header = |row: &Row| {
            row.words[0] == "@"
                || self.function.as_ref().is_some_and(|f| row.words.contains(&f.name))
        };
        let body = self.rows.iter().filter(|row| row.has_name() && !is_header(row));
        body.map(|row| row.words.as_slice()).collect()
    }

    /// The closest rows before and after `index` that are more than punctuation.
    pub fn neighbours(&self, index: usize) -> [Option<&[String]>; 2] {
        let before = self.rows[..index].iter().rfind(|row| row.has_name());
        let after = self.rows[index + 1..].iter().find(|row| row.has_name());
        [before, after].map(|row| row.map(|row| row.words.as_slice()))
    }

    /// The words that no formatter changes, and the index of each one's row.
    pub fn stream(&self) -> (Vec<&str>, Vec<usize>) {
        let rows = self.rows.iter().enumerate();
        rows.flat_map(|(index, row)| row.words.iter().map(move |word| (word.as_str(), index)))
            .filter(|(word, _)| !LAYOUT_SIGNS.contains(word))
            .unzip()
    }
}

impl Row {
    /// The words that no formatter changes.
    pub fn code(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(String::as_str).filter(|word| !LAYOUT_SIGNS.contains(word))
    }

    pub fn names(&self) -> HashSet<&String> {
        self.words.iter().filter(|word| word.starts_with(is_name_part)).collect()
    }

    fn has_name(&self) -> bool {
        self.words.iter().any(|word| word.starts_with(is_name_part))
    }
}

fn without_comments(source: &SourceFile) -> String {
    let mut code = source.text().as_bytes().to_vec();
    for comment in syntax::descendants(source.root()).filter(|&node| syntax::is_comment(node)) {
        let bytes = code[comment.byte_range()].iter_mut();
        bytes.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
    }
    String::from_utf8_lossy(&code).into_owned()
}

/// Names, numbers and single signs.
pub(super) fn words(line: &str) -> Vec<String> {
    let (mut words, mut rest) = (Vec::new(), line.trim_start());
    while let Some(first) = rest.chars().next() {
        let name = rest.find(|c| !is_name_part(c)).unwrap_or(rest.len());
        let (word, after) = rest.split_at(name.max(first.len_utf8()));
        words.push(word.to_owned());
        rest = after.trim_start();
    }
    words
}

/// Text without the spacing and signs that formatters change.
pub(super) fn squeezed(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !matches!(c, '{' | '}' | ',' | ';')).collect()
}

/// A name that a programmer chose.
pub(super) fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !KEYWORDS.split(' ').any(|keyword| keyword == word)
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
