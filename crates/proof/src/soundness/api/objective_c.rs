//! Objective-C's public declarations: a header's, and the outlets and actions of any file.
//!
//! Headers are full of macros that the grammar cannot read, so they are read word by word.

use std::{collections::BTreeSet, sync::LazyLock};

use anyhow::Result;
use crashlane_checkout::syntax::SourceFile;
use regex::Regex;

use crate::{regex, source::change::Change};

/// Comments, strings and directives; then macros and qualifiers that no caller has to repeat.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?m)//.*|(?s:/\*.*?\*/)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|^[ \t]*#(?:.*\\\r?\n)*.*|\b(?:(?:NS|API|UI|CF|__OSX)_(?:SWIFT|AVAILABLE|UNAVAILABLE|DEPRECATED|DESIGNATED|ASSUME|REQUIRES|NOESCAPE|FORMAT|REFINED|APPEARANCE|CLASS|HEADER)\w*|DEPRECATED_\w+|__attribute__|__deprecated\w*)\s*(?:\((?:"[^"]*"|[^()]|\((?:"[^"]*"|[^()]|\([^()]*\))*\))*\))?|\b(?:nullable|nonnull|_+[Nn](?:ullable|onnull)|__weak|__strong|__unsafe_unretained|__kindof|__unused)\b|@(?:optional|required)\b"#,
    )
});
static WORD: LazyLock<Regex> = LazyLock::new(|| regex(r"@?\w+|\S"));

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Declaration {
    owner: String,
    /// A method's is its selector.
    name: String,
    shape: Vec<String>,
    is_defined: bool,
}

/// The name of a declaration of `old`, at `path`, that callers or storyboards can no longer reach.
pub fn lost(change: &Change, path: &str, old: &SourceFile) -> Result<Option<String>> {
    let in_files = |only_headers: bool| -> BTreeSet<Declaration> {
        let files = change.app_files().filter(|file| !only_headers || is_header(file.path()));
        files.flat_map(|file| &file.new).flat_map(|new| declarations(new.text())).collect()
    };
    let kept = in_files(is_header(path));
    let mut lost = declarations(old.text()).into_iter().filter(|old| !kept.contains(old));
    if is_header(path) {
        return Ok(lost.next().map(|lost| lost.name));
    }
    // A method that its header still promises is an unrecognised selector at run time.
    let header = format!("{}.h", path.rsplit_once('.').map_or(path, |(stem, _)| stem));
    let promised = declarations(&change.after.text(&header)?.unwrap_or_default());
    let is_needed = |old: &Declaration| {
        let is_it = |other: &Declaration| (&other.owner, &other.name) == (&old.owner, &old.name);
        let is_bound = |it: &Declaration| {
            it.shape.iter().any(|word| word.starts_with("IBO") || word == "IBAction")
        };
        let is_still_defined = kept.iter().any(|new| is_it(new) && new.is_defined);
        !is_still_defined
            && ((is_bound(old) && !kept.iter().any(|new| is_it(new) && is_bound(new)))
                || (old.is_defined
                    && old.name.starts_with(['-', '+'])
                    && promised.iter().any(is_it)))
    };
    Ok(lost.find(is_needed).map(|lost| lost.name))
}

fn is_header(path: &str) -> bool {
    path.ends_with(".h")
}

fn declarations(text: &str) -> Vec<Declaration> {
    let code = NOISE.replace_all(text, " ");
    let words: Vec<&str> = WORD.find_iter(&code).map(|word| word.as_str()).collect();
    let (mut found, mut owner, mut rest) = (Vec::new(), "", &words[..]);
    let mut declare = |owner: &str, (name, shape): (String, Vec<&str>), is_defined| {
        let shape = shape.into_iter().map(str::to_owned).collect();
        found.push(Declaration { owner: owner.to_owned(), name, shape, is_defined });
    };
    while let [first, after @ ..] = rest {
        let length = rest.iter().position(|word| matches!(*word, ";" | "{")).unwrap_or(rest.len());
        let (statement, tail) = rest.split_at(length);
        rest = match (*first, after) {
            ("@class", _) | ("@protocol", [_, ";" | ",", ..]) => tail,
            ("@interface" | "@protocol" | "@implementation", [name, after @ ..]) => {
                owner = name;
                let (parent, after) = after.split_at(if after.first() == Some(&":") {
                    after.len().min(2)
                } else {
                    0
                });
                declare(owner, (owner.to_owned(), parent.to_vec()), false);
                skip_group(skip_group(after, "(", ")"), "<", ">")
            }
            ("@end", _) => {
                owner = "";
                after
            }
            // Instance variables, or the inside of `extern "C"`.
            (";" | "{" | "}", _) => after,
            ("extern", ["{", after @ ..]) => after,
            _ => {
                let after = skip_group(tail, "{", "}");
                let body = &tail[..tail.len() - after.len()];
                let is_list = |word: &&str| {
                    matches!(*word, "enum" | "struct")
                        || word.ends_with("_ENUM")
                        || word.ends_with("_OPTIONS")
                };
                if statement.iter().any(is_list) && !statement.contains(&"*") {
                    for item in body.split(|word| matches!(*word, "{" | "}" | "," | ";")) {
                        let item = item.split(|&word| word == "=").next().unwrap_or(item);
                        if let Some(name) = item.last() {
                            declare(owner, ((*name).to_owned(), item.to_vec()), false);
                        }
                    }
                }
                declare(owner, outline(statement), !body.is_empty());
                after
            }
        };
    }
    found
}

/// A statement's name, and the words that its callers depend on.
fn outline<'a>(statement: &[&'a str]) -> (String, Vec<&'a str>) {
    let is_name = |word: &&&str| word.starts_with(|c: char| c.is_alphabetic() || c == '_');
    match statement {
        [sign @ ("-" | "+"), rest @ ..] => {
            let (mut selector, mut types, mut rest) = ((*sign).to_owned(), Vec::new(), rest);
            while !rest.is_empty() {
                let after = skip_group(rest, "(", ")");
                types.extend(&rest[..rest.len() - after.len()]);
                // After a parameter's type comes its name, which is the method's own affair.
                let after = &after[usize::from(selector.ends_with(':')).min(after.len())..];
                let length =
                    after.iter().position(|&word| word == ":").map_or(after.len(), |at| at + 1);
                selector.push_str(&after[..length].concat());
                rest = &after[length..];
            }
            (selector, types)
        }
        // Changing `assign` to `weak`, or adding `atomic`, is how many crashes are fixed.
        ["@property", rest @ ..] => {
            let typed = skip_group(rest, "(", ")");
            let attributes = rest[..rest.len() - typed.len()].iter();
            let seen = attributes.filter(|word| matches!(**word, "readonly" | "class"));
            (
                typed.iter().rfind(is_name).map_or("", |name| name).to_owned(),
                seen.chain(typed).copied().collect(),
            )
        }
        _ => {
            let header = statement.split(|&word| word == "=").next().unwrap_or(statement);
            let name = header.iter().take_while(|&&word| word != "(").filter(is_name).last();
            (name.map_or("a declaration", |name| name).to_owned(), header.to_vec())
        }
    }
}

/// What follows the bracketed group that `words` opens with, if it opens with one.
fn skip_group<'a, 'b>(words: &'a [&'b str], open: &str, close: &str) -> &'a [&'b str] {
    let mut depth = 0;
    let inside = words.iter().take_while(|&&word| {
        depth += i32::from(word == open) - i32::from(word == close);
        depth > 0
    });
    match inside.count() {
        0 => words,
        length => words.get(length + 1..).unwrap_or_default(),
    }
}
