//! Every word addressed to a model: the built-in files, with a team's own laid over them.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use crashlane_schema::digest;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;

use crate::{Task, conversation::Tool};

const TOOLS_FILE: &str = "tools.json";

pub struct Prompts {
    templates: Environment<'static>,
    tools: Vec<Tool>,
    version: String,
}

impl Prompts {
    /// `built_in` maps file names to their text. A file of the same name in `overrides` wins.
    pub fn load(mut built_in: BTreeMap<String, String>, overrides: Option<&Path>) -> Result<Self> {
        let tools = parse_tools(&built_in)?;
        let Some(folder) = overrides else { return Self::compile(built_in, tools) };
        let loaded = lay_over(&mut built_in, folder).and_then(|()| Self::compile(built_in, tools));
        loaded.with_context(|| format!("cannot use the prompts in {}", folder.display()))
    }

    /// A tool that the team's file leaves out keeps its built-in words.
    fn compile(mut files: BTreeMap<String, String>, mut tools: Vec<Tool>) -> Result<Self> {
        for own in parse_tools(&files)? {
            if let Some(tool) = tools.iter_mut().find(|tool| tool.name == own.name) {
                *tool = own;
            }
        }
        files.remove(TOOLS_FILE);
        let hash = digest(&(&files, &tools));
        let label = files.remove("VERSION").unwrap_or_default();

        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_auto_escape_callback(|_| AutoEscape::None);
        templates
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        // One quoted line cannot pose as the prompt's own words.
        templates.add_filter("quoted", |text: &str| serde_json::Value::from(text).to_string());
        for (name, text) in files {
            templates.add_template_owned(name, text)?;
        }
        Ok(Self { templates, tools, version: format!("{}+{}", label.trim(), &hash[..8]) })
    }

    /// The `VERSION` file and a hash of all the files, so that no edit goes unnoticed.
    pub fn version(&self) -> &str {
        &self.version
    }

    pub(crate) fn tools_for<T: Task>(&self) -> Vec<Tool> {
        let is_offered = |name: &str| {
            !name.starts_with("submit_") || name == T::SUBMIT_TOOL || Some(name) == T::SHARED_TOOL
        };
        self.tools.iter().filter(|tool| is_offered(&tool.name)).cloned().collect()
    }

    pub(crate) fn render(&self, name: &str, variables: &impl Serialize) -> Result<String> {
        let text = self
            .templates
            .get_template(name)
            .and_then(|template| template.render(Serde(variables)));
        Ok(text.map_err(|error| anyhow!("cannot fill in the prompt: {error}"))?.trim().to_owned())
    }
}

fn parse_tools(files: &BTreeMap<String, String>) -> Result<Vec<Tool>> {
    serde_json::from_str(files.get(TOOLS_FILE).map_or("", String::as_str)).context(TOOLS_FILE)
}

fn lay_over(files: &mut BTreeMap<String, String>, folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name.ends_with('~') || name == "README.md" {
            continue;
        }
        let known = files.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        ensure!(files.contains_key(&name), "{name} is no prompt; name it as one of {known}");
        let bytes = fs::read(entry.path()).with_context(|| format!("cannot read {name}"))?;
        files.insert(name, encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n"));
    }
    Ok(())
}
