//! Names what is not as it was: in settings, in an outcome, or in a request that is not on record.

use std::sync::Arc;

use crashlane_queue::{Prompt, clip};
use crashlane_schema::{Step, StepKind};
use serde_json::Value;

/// Of one side of a difference.
const MOST_CHARACTERS: usize = 80;
/// Before the first character that differs.
const LEAD_CHARACTERS: usize = 24;

pub(super) struct Difference<'a> {
    /// Such as `patch.fix.files[0].path`.
    pub path: String,
    /// The key was not there before, which a later release can also cause.
    pub is_added: bool,
    before: &'a Value,
    after: &'a Value,
}

impl Difference<'_> {
    /// Git writes longer hashes in a diff's header as a repository grows.
    pub fn is_only_in_hashes(&self) -> bool {
        let lines = |diff: &Value| {
            let lines = diff.as_str()?.split('\n').filter(|line| !line.starts_with("index "));
            Some(Vec::from_iter(lines.map(String::from)))
        };
        self.path.ends_with(".diff") && lines(self.before) == lines(self.after)
    }

    pub fn text(&self) -> String {
        let Self { path, before, after, .. } = self;
        match before.as_str().zip(after.as_str()) {
            Some((before, after)) => format!("{path}{}", in_text(before, after)),
            None => {
                let [before, after] =
                    [before, after].map(|it| clip(&it.to_string(), MOST_CHARACTERS));
                format!("{path}: {before} → {after}")
            }
        }
    }
}

/// In the order of `before`.
pub(super) fn differences<'a>(
    path: &str,
    before: &'a Value,
    after: &'a Value,
) -> Vec<Difference<'a>> {
    match (before, after) {
        _ if before == after => Vec::new(),
        (Value::Object(old), Value::Object(new)) => {
            let inner = |key: &str| format!("{path}.{key}").trim_start_matches('.').to_owned();
            let changed =
                old.iter().flat_map(|(key, old)| differences(&inner(key), old, &after[key]));
            let added = new.iter().filter(|(key, new)| !old.contains_key(*key) && !new.is_null());
            let added = added.map(|(key, after)| Difference {
                path: inner(key),
                is_added: true,
                before: &Value::Null,
                after,
            });
            changed.chain(added).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => (0..old.len())
            .flat_map(|index| differences(&format!("{path}[{index}]"), &old[index], &new[index]))
            .collect(),
        _ => vec![Difference { path: path.to_owned(), is_added: false, before, after }],
    }
}

/// The first line that differs, to follow the name of the text.
fn in_text(before: &str, after: &str) -> String {
    let same =
        before.split('\n').zip(after.split('\n')).take_while(|(old, new)| old == new).count();
    let [old, new] = [before, after].map(|text| text.split('\n').nth(same));
    let shared = old.unwrap_or_default().chars().zip(new.unwrap_or_default().chars());
    let hidden = shared.take_while(|(old, new)| old == new).count().saturating_sub(LEAD_CHARACTERS);
    let [old, new] = [old, new].map(|line| {
        let Some(line) = line else { return "nothing".to_owned() };
        let shown: String = line.chars().skip(hidden).collect();
        format!("\"{}{}\"", if hidden > 0 { "…" } else { "" }, clip(&shown, MOST_CHARACTERS))
    });
    let has_lines = before.contains('\n') || after.contains('\n');
    let place = if has_lines { format!(", line {}", same + 1) } else { String::new() };
    format!("{place}: {old} → {new}")
}

/// How a request that could not be answered differs from its likeness on record.
pub(super) fn gap(kind: StepKind, request: &Value, recorded: &[Arc<Step>]) -> String {
    let mut alike = recorded.iter().rev().filter(|it| it.kind == kind).map(|it| &it.request);
    if kind == StepKind::Tests {
        let run = |it: &Value| it["tree"] == request["tree"] && it["run"] == request["run"];
        let old = alike.find(|it| run(it)).map(|it| &it["invocation"]);
        let found = old.map(|old| differences("", old, &request["invocation"]));
        return match found.iter().flatten().next() {
            Some(first) => format!("the tests' {}", first.text()),
            None => "a test run is needed that the original did not make".to_owned(),
        };
    }

    let agent = agent_of(request);
    let Some(old) = alike.find(|it| agent_of(it) == agent && number(it) == number(request)) else {
        return format!("{agent} makes request {}, which the original did not", number(request));
    };
    let changed = parts(old).into_iter().zip(parts(request)).find(|(old, new)| old != new);
    if let Some((old, new)) = changed {
        return format!("{agent}'s {} prompt{}", old.part, in_text(&old.text, &new.text));
    }
    match differences("", old, request).first() {
        Some(first) => format!("{agent}'s request {}, {}", number(request), first.text()),
        None => format!("{agent} would ask another model, or with other settings"),
    }
}

/// What each agent was told when it last began.
pub(super) fn prompts(steps: &[Arc<Step>]) -> Vec<Prompt> {
    let mut prompts: Vec<Prompt> = Vec::new();
    for step in steps.iter().filter(|it| it.kind.asks_an_agent() && number(&it.request) == 1) {
        if step.kind == StepKind::Model {
            prompts.retain(|prompt| prompt.agent != agent_of(&step.request));
        }
        prompts.extend(parts(&step.request));
    }
    prompts
}

fn parts(request: &Value) -> Vec<Prompt> {
    let (turns, agent) = (&request["turns"], agent_of(request));
    let parts = [
        ("system", &request["system"]),
        ("tools", &request["tools"]),
        ("evidence", &turns[0]["evidence"]),
        ("task", &turns[inherited_turns(request) + 1]["user"]),
        ("task", &request["prompt"]),
    ];
    let prompt = |(part, text): (_, &Value)| Prompt {
        agent: agent.to_owned(),
        part,
        text: text.as_str().map_or_else(|| format!("{text:#}"), String::from),
    };
    parts.into_iter().filter(|(_, text)| !text.is_null()).map(prompt).collect()
}

fn agent_of(request: &Value) -> &str {
    request["agent"].as_str().unwrap_or("delegate")
}

/// A request's place in its conversation, which opens with two turns and gains two with each.
fn number(request: &Value) -> u64 {
    let turns = request["turns"].as_array().map(|turns| turns.len());
    let own = turns.map(|count| count.saturating_sub(inherited_turns(request)) as u64 / 2);
    own.or(request["try"].as_u64()).unwrap_or_default()
}

/// Between the evidence and the task: an earlier agent's task, and its replies with their answers.
fn inherited_turns(request: &Value) -> usize {
    request["inherited"].as_u64().map_or(0, |replies| 1 + 2 * replies as usize)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_difference_names_its_path_and_line_and_shows_where_a_long_line_parts() {
        let long = "é".repeat(200);
        let before = json!({ "same": 1, "list": [{ "text": format!("a\n{long}old") }], "n": 2 });
        let after = json!({ "same": 1, "list": [{ "text": format!("a\n{long}new") }], "later": 0 });
        let found = Vec::from_iter(differences("", &before, &after).iter().map(Difference::text));
        let lead = "é".repeat(LEAD_CHARACTERS);
        let expected = format!("list[0].text, line 2: \"…{lead}old\" → \"…{lead}new\"");
        assert_eq!(found, [expected.as_str(), "n: 2 → null", "later: null → 0"]);
        assert_eq!(in_text("a", "a\nb"), ", line 2: nothing → \"b\"");
    }
}
