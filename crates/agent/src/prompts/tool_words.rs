//! Holds a team's `tools.json` to the arguments that the code reads.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

use super::{
    TOOLS_FILE,
    problem::{Problem, Problems, instead_of, nearest},
};
use crate::conversation::Tool;

/// The built-in words require these of the model, but the code does without them.
const SPARE: &[&str] = &["checks", "cause", "next_evidence"];
/// The model may leave this out, but without it no file can be changed.
const VITAL: &[&str] = &["old"];
/// A schema with one of these may declare its arguments elsewhere.
const INDIRECT: &[&str] = &["$ref", "allOf", "anyOf", "oneOf"];

/// Each value is a slice of the file, and so has a line.
type Object<'a> = BTreeMap<String, &'a RawValue>;

struct Reader<'a> {
    text: &'a str,
    problems: &'a mut Problems,
}

pub fn check(text: &str, built_in: &[Tool], problems: &mut Problems) {
    let parsed = serde_json::from_str::<Vec<Tool>>(text)
        .and_then(|tools| Ok((tools, serde_json::from_str::<Vec<&RawValue>>(text)?)));
    let (tools, places) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            let way_out =
                "write a JSON list of tools, each with a name, description and parameters";
            let line = Some(error.line());
            let problem = Problem::new(TOOLS_FILE, line, error.to_string(), way_out.to_owned());
            return problems.errors.push(problem);
        }
    };
    let mut reader = Reader { text, problems };
    for (Tool { name, .. }, place) in tools.iter().zip(places) {
        let part = |key: &str| object(place).get(key).copied().unwrap_or(place);
        if let Some(tool) = built_in.iter().find(|tool| tool.name == *name) {
            reader.compare(name, part("parameters"), &tool.parameters);
        } else {
            let known = Vec::from_iter(built_in.iter().map(|tool| tool.name.as_str()));
            let cause = format!("there is no tool `{name}`, so no model would see these words");
            let problem = reader.at(part("name"), cause, instead_of(name, &known));
            reader.problems.errors.push(problem);
        }
    }
}

impl Reader<'_> {
    /// `own` and `built_in` are the JSON Schemas of one tool, or of the argument that `path` names.
    fn compare(&mut self, path: &str, own: &RawValue, built_in: &Value) {
        let schema = object(own);
        if INDIRECT.iter().any(|key| schema.contains_key(*key)) {
            return;
        }
        if let (Some(own), Some(built_in)) = (schema.get("items"), built_in.get("items")) {
            self.compare(path, own, built_in);
        }
        if let (Some(own), Some(known)) = (schema.get("enum"), built_in["enum"].as_array()) {
            self.compare_values(path, own, known);
        }
        if let (Some(own), Some(wanted)) = (schema.get("type"), built_in["type"].as_str())
            && !own.get().contains(wanted)
        {
            let cause = format!("the code reads {path} as another type");
            let problem = self.at(own, cause, format!("write \"{wanted}\""));
            self.problems.warnings.push(problem);
        }
        let Some(known) = built_in["properties"].as_object() else { return };
        let listing = schema.get("properties").copied();
        let arguments = listing.map(object).unwrap_or_default();
        let names = arguments.keys().map(String::as_str);
        let mut unknown = Vec::from_iter(names.filter(|name| !known.contains_key(*name)));
        for (name, argument) in known {
            let is_required =
                built_in["required"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
            let is_needed =
                VITAL.contains(&name.as_str()) || is_required && !SPARE.contains(&name.as_str());
            if let Some(own) = arguments.get(name) {
                self.compare(&format!("{path}.{name}"), own, argument);
            } else if let Some(renamed) = nearest(name, &unknown) {
                unknown.retain(|other| *other != renamed);
                let cause = format!("the code does not read the argument `{renamed}` of {path}");
                let problem = self.at(arguments[renamed], cause, instead_of(name, &[name]));
                self.problems.errors.push(problem);
            } else if is_needed {
                let cause = format!("{path} lacks the argument `{name}`, which the code needs");
                let way_out = "put it back under `properties`, by that name".to_owned();
                let problem = self.at(listing.unwrap_or(own), cause, way_out);
                self.problems.errors.push(problem);
            }
        }
        if let Some(required) = schema.get("required") {
            let names: Vec<String> = serde_json::from_str(required.get()).unwrap_or_default();
            let declared = Vec::from_iter(arguments.keys().map(String::as_str));
            let is_stray =
                |name: &&String| !declared.contains(&name.as_str()) && !known.contains_key(*name);
            for name in names.iter().filter(is_stray) {
                let cause = format!("{path} requires `{name}`, which is none of its arguments");
                let problem = self.at(required, cause, instead_of(name, &declared));
                self.problems.warnings.push(problem);
            }
        }
        for name in unknown {
            let cause = format!("the code ignores the argument `{name}` of {path}");
            let way_out = "remove it, unless the model is only meant to think in it".to_owned();
            let problem = self.at(arguments[name], cause, way_out);
            self.problems.warnings.push(problem);
        }
    }

    /// Only a warning, as a model that gives such a value is told so and can correct it.
    fn compare_values(&mut self, path: &str, own: &RawValue, known: &[Value]) {
        let known = Vec::from_iter(known.iter().filter_map(Value::as_str));
        let values: Vec<String> = serde_json::from_str(own.get()).unwrap_or_default();
        for value in values.iter().filter(|value| !known.contains(&value.as_str())) {
            let cause = format!("the code refuses \"{value}\" as {path}");
            let problem = self.at(own, cause, instead_of(value, &known));
            self.problems.warnings.push(problem);
        }
    }

    fn at(&self, place: &RawValue, cause: String, way_out: String) -> Problem {
        let offset = place.get().as_ptr().addr() - self.text.as_ptr().addr();
        let line = self.text[..offset].matches('\n').count() + 1;
        Problem::new(TOOLS_FILE, Some(line), cause, way_out)
    }
}

/// Empty for anything but an object.
fn object(json: &RawValue) -> Object<'_> {
    serde_json::from_str(json.get()).unwrap_or_default()
}
