//! What a client may send to GitLab, and what the fake may answer.

use std::{fs, sync::LazyLock};

use serde_json::Value;

/// The only fields that a client may write. Others can merge, close or retarget.
const WRITABLE: &[&str] = &[
    "title",
    "description",
    "source_branch",
    "target_branch",
    "reviewer_ids",
    "state_event",
    "body",
];
const JSON_SCHEMA: &str = "/content/application~1json/schema";

static SPEC: LazyLock<Option<Value>> = LazyLock::new(|| {
    let file = crate::shared("specs/forges/gitlab.openapi.json")?;
    Some(serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
});

/// Every way in which the body of a write could do more than it says.
pub fn dangers(body: &Value) -> Vec<String> {
    let mut dangers = Vec::new();
    for (name, value) in fields(body) {
        if !WRITABLE.contains(&name.as_str()) {
            dangers.push(format!("the field `{name}` was sent"));
        }
        let text = value.as_str().unwrap_or_default().replace('\r', "");
        let commands = text.trim_start().lines().filter(|line| line.starts_with('/'));
        dangers.extend(commands.map(|line| format!("`{name}` holds the quick action {line:?}")));
    }
    dangers
}

/// Every way in which a successful exchange departs from GitLab's OpenAPI description, when that
/// is at hand and has the route. It mistypes answers, so only their fields' names are checked.
pub fn departures(
    method: &str,
    path: &str,
    asked: &Value,
    status: u16,
    answer: &Value,
) -> Vec<String> {
    let Some(spec) = &*SPEC else { return Vec::new() };
    let is_route = |template: &str| {
        let (template, path) = (template.split('/'), path.split('/'));
        template.clone().count() == path.clone().count()
            && template.zip(path).all(|(part, given)| part == given || part.starts_with('{'))
    };
    let Some((_, route)) = fields(&spec["paths"]).find(|(template, _)| is_route(template)) else {
        return Vec::new();
    };
    let operation = &route[method.to_lowercase()];
    let schema = |part: &Value| {
        let schema = part.pointer(JSON_SCHEMA)?;
        let name = schema.get("items").unwrap_or(schema)["$ref"].as_str()?;
        spec.pointer(&name[1..])
    };

    let mut departures = Vec::new();
    if let Some(body) = schema(&operation["requestBody"]) {
        let validator = jsonschema::validator_for(body).unwrap();
        departures.extend(validator.iter_errors(asked).map(|error| error.to_string()));
        departures.extend(unknown_fields(asked, body));
    } else {
        let parameters = operation["parameters"].as_array().map_or(&[][..], Vec::as_slice);
        for (name, value) in fields(asked) {
            let parameter = parameters.iter().find(|it| it["name"] == *name && it["in"] == "query");
            let choices = parameter.map(|it| it["schema"]["enum"].as_array());
            if !choices.is_some_and(|choices| choices.is_none_or(|all| all.contains(value))) {
                departures.push(format!("the query has {name}={value}"));
            }
        }
    }
    let answered = schema(&operation["responses"][status.to_string()]).unwrap();
    let item = answer.as_array().map_or(Some(answer), |items| items.first());
    departures.extend(item.into_iter().flat_map(|item| unknown_fields(item, answered)));
    departures
}

fn unknown_fields(object: &Value, schema: &Value) -> Vec<String> {
    let unknown = fields(object).filter(|(name, _)| schema["properties"].get(name).is_none());
    unknown.map(|(name, _)| format!("there is no field `{name}`")).collect()
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
