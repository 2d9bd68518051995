//! Lays a team's folder over the built-in files, and finds what is amiss before a model is paid.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use crashlane_schema::digest;
use serde::Serialize;

use super::{
    Files, Prompts, TOOLS_FILE, parse_tools,
    problem::{Problem, Problems, instead_of},
    template, tool_words,
};

#[derive(Serialize)]
pub struct PromptCheck {
    pub folder: PathBuf,
    /// As payloads will give it. None if there are errors.
    pub version: Option<String>,
    /// The folder's files that differ from the built-in ones.
    pub changed: Vec<String>,
    /// Those that are copies of them.
    pub unchanged: Vec<String>,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

/// There are prompts only if there are no errors.
pub fn examine(built_in: &Files, folder: &Path) -> Result<(PromptCheck, Option<Prompts>)> {
    let mut problems = Problems::default();
    let own = read(built_in, folder, &mut problems)
        .with_context(|| format!("cannot use the prompts in {}", folder.display()))?;
    let tools = parse_tools(built_in)?;
    // The layout of tools.json reaches no model.
    let has_same_tools = parse_tools(&own)
        .is_ok_and(|own| own.iter().all(|own| tools.iter().any(|it| digest(it) == digest(own))));
    let (unchanged, changed) = own.keys().cloned().partition(|name| match name.as_str() {
        TOOLS_FILE => has_same_tools,
        name => own[name] == built_in[name],
    });
    if let Some(text) = own.get(TOOLS_FILE) {
        tool_words::check(text, &tools, &mut problems);
    }
    let mut files = built_in.clone();
    files.extend(own);
    template::check(&files, &mut problems)?;

    let Problems { errors, warnings } = problems.sorted();
    let prompts = errors.is_empty().then(|| Prompts::compile(files, tools)).transpose()?;
    let (folder, version) = (folder.to_owned(), prompts.as_ref().map(|it| it.version.clone()));
    Ok((PromptCheck { folder, version, changed, unchanged, errors, warnings }, prompts))
}

fn read(built_in: &Files, folder: &Path, problems: &mut Problems) -> Result<Files> {
    let mut own = Files::new();
    for entry in fs::read_dir(folder)
        .context("it must be a folder, such as `crashlane prompts write` makes")?
    {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') || name == "README.md" {
            continue;
        }
        if !built_in.contains_key(&name) {
            let known = Vec::from_iter(built_in.keys().map(String::as_str));
            let way_out = format!("move it away or rename it: {}", instead_of(&name, &known));
            problems.errors.push(Problem::new(&name, None, "it is no prompt".to_owned(), way_out));
            continue;
        }
        let bytes = fs::read(entry.path()).with_context(|| format!("cannot read {name}"))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n");
        if text.trim().is_empty() && name.ends_with(".md") {
            let way_out = "delete it to get the built-in words".to_owned();
            problems.warnings.push(Problem::new(&name, None, "it is empty".to_owned(), way_out));
        }
        own.insert(name, text);
    }
    Ok(own)
}
