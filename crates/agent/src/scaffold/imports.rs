//! Reading and adding a source file's imports.

use anyhow::Result;
use crashlane_checkout::{
    EditError, Snapshot,
    syntax::{Language, SourceFile},
};

/// The files with each of `names` imported in `path`, in order among the imports that it has.
pub fn with_imports<'a>(
    mut files: Snapshot,
    path: &str,
    names: impl IntoIterator<Item = &'a String>,
) -> Result<Result<Snapshot, EditError>> {
    for name in names {
        let name = name.trim().trim_start_matches("import ").trim_end_matches(';');
        let added = files.inserted(path, |file| {
            let all = Vec::from_iter(imports_of(file));
            if all.iter().any(|(_, other)| other == name) {
                return Some((0, String::new()));
            }
            let alike = || all.iter().filter(|(_, other)| is_static(other) == is_static(name));
            let start =
                |row: usize| file.text().split_inclusive('\n').take(row).map(str::len).sum();
            let text = line(name, file.language);
            let before = alike().rfind(|(_, other)| other.as_str() < name).map(|it| it.0 + 1);
            Some(match before.or(alike().chain(&all).next().map(|it| it.0)) {
                Some(row) => (start(row), text),
                None => match file.text().lines().position(|it| it.starts_with("package ")) {
                    Some(row) => (start(row + 1), format!("\n{text}")),
                    None => (0, text + "\n"),
                },
            })
        })?;
        match added {
            Ok(added) => files = added,
            Err(error) => return Ok(Err(error)),
        }
    }
    Ok(Ok(files))
}

/// Each import's row, from 0, and what follows the keyword.
pub fn imports_of(source: &SourceFile) -> impl Iterator<Item = (usize, String)> {
    let imports = source.nodes(|kind| matches!(kind, "import_declaration" | "import_header"));
    imports.into_iter().filter_map(|node| {
        let name = source.text_of(node).split_once("import ")?.1.split([';', '\n']).next()?;
        Some((node.start_position().row, name.trim().to_owned()))
    })
}

pub fn short_name(import: &str) -> &str {
    import.rsplit(['.', ' ']).next().unwrap_or(import)
}

pub fn is_static(import: &str) -> bool {
    import.starts_with("static ")
}

pub fn line(import: &str, language: Language) -> String {
    match language {
        Language::ObjectiveC => format!("@import {import};\n"),
        _ => format!("import {import}{}\n", ending(language)),
    }
}

pub fn ending(language: Language) -> &'static str {
    if language == Language::Java { ";" } else { "" }
}
