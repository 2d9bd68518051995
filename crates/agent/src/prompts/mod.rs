//! Every word addressed to a model: the built-in files, with a team's own laid over them.

mod check;
mod problem;
mod shape;
mod template;
#[cfg(test)]
mod tests;
mod tool_words;
pub mod variables;

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, anyhow};
use crashlane_schema::digest;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use serde::Serialize;

pub use self::check::PromptCheck;
use self::variables::Variables;
use crate::{Task, conversation::Tool};

const TOOLS_FILE: &str = "tools.json";
const VERSION_FILE: &str = "VERSION";

/// Each file's text, by its name.
type Files = BTreeMap<String, String>;

pub struct Prompts {
    templates: Environment<'static>,
    tools: Vec<Tool>,
    version: String,
}

impl Prompts {
    /// `built_in` maps file names to their text. A file of the same name in `overrides` wins, and
    /// any error that [`Self::check`] finds there refuses the folder.
    pub fn load(built_in: Files, overrides: Option<&Path>) -> Result<Self> {
        let Some(folder) = overrides else {
            let tools = parse_tools(&built_in)?;
            return Self::compile(built_in, tools);
        };
        let (check, prompts) = check::examine(&built_in, folder)?;
        for warning in &check.warnings {
            tracing::warn!("{}", warning.located_in(folder));
        }
        let errors = check.errors.iter().map(|error| format!("\n  {error}"));
        let errors: String = errors.collect();
        prompts.with_context(|| format!("cannot use the prompts in {}:{errors}", folder.display()))
    }

    /// Reads every branch of every prompt as `folder` leaves it, and fills none in.
    pub fn check(built_in: &Files, folder: &Path) -> Result<PromptCheck> {
        Ok(check::examine(built_in, folder)?.0)
    }

    /// A tool that the team's file leaves out keeps its built-in words.
    fn compile(mut files: Files, mut tools: Vec<Tool>) -> Result<Self> {
        for own in parse_tools(&files)? {
            if let Some(tool) = tools.iter_mut().find(|tool| tool.name == own.name) {
                *tool = own;
            }
        }
        files.remove(TOOLS_FILE);
        let hash = digest(&(&files, &tools));
        let label = files.remove(VERSION_FILE).unwrap_or_default();

        let mut templates = environment()?;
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

    /// Fills in the file that `variables` belong to.
    pub(crate) fn fill<V: Variables>(&self, variables: &V) -> Result<String> {
        // As JSON, whose maps a template that prints one whole shows in the order of their keys.
        self.render(V::FILE, &serde_json::to_value(variables)?)
    }

    pub(crate) fn render(&self, name: &str, variables: &impl Serialize) -> Result<String> {
        let text = self
            .templates
            .get_template(name)
            .and_then(|template| template.render(Serde(variables)));
        Ok(text.map_err(|error| anyhow!("cannot fill in the prompt: {error}"))?.trim().to_owned())
    }
}

fn environment() -> Result<Environment<'static>> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_auto_escape_callback(|_| AutoEscape::None);
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    // One quoted line cannot pose as the prompt's own words.
    templates.add_filter("quoted", |text: &str| serde_json::Value::from(text).to_string());
    Ok(templates)
}

fn parse_tools(files: &Files) -> Result<Vec<Tool>> {
    serde_json::from_str(files.get(TOOLS_FILE).map_or("", String::as_str)).context(TOOLS_FILE)
}
