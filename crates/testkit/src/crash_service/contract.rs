//! Holds the fakes and their client to Google's discovery document and Sentry's OpenAPI description.

use std::{fs, sync::LazyLock};

use serde_json::Value;

use super::{Request, Service};

static CRASHLYTICS: LazyLock<Option<Value>> =
    LazyLock::new(|| spec("specs/crashlytics/firebasecrashlytics.v1alpha.discovery.json"));
static SENTRY: LazyLock<Option<Value>> = LazyLock::new(|| spec("specs/sentry/openapi.subset.json"));

fn spec(path: &str) -> Option<Value> {
    Some(serde_json::from_slice(&fs::read(crate::shared(path)?).unwrap()).unwrap())
}

pub(super) fn breaches(service: Service, request: &Request, answer: &Value) -> Vec<String> {
    let spec = if service == Service::Sentry { &SENTRY } else { &CRASHLYTICS };
    let Some(spec) = spec.as_ref() else { return Vec::new() };
    let (operation, schema) = if service == Service::Sentry {
        let mut paths = spec["paths"].as_object().unwrap().iter();
        let (_, path) = paths.find(|(pattern, _)| fits(pattern, &request.path)).unwrap();
        (&path["get"], &path["get"]["responses"]["200"]["content"]["application/json"]["schema"])
    } else {
        let app = &spec["resources"]["projects"]["resources"]["apps"]["resources"];
        let is_events = request.path.ends_with("/events");
        let (resource, method) = if is_events { ("events", "list") } else { ("reports", "get") };
        let operation = &app[resource]["methods"][method];
        assert!(fits(operation["flatPath"].as_str().unwrap(), &request.path[1..]));
        (operation, &operation["response"])
    };

    let mut found = Vec::new();
    for (name, value) in &request.query {
        let parameter = match &operation["parameters"] {
            Value::Array(all) => all.iter().find(|it| it["name"] == *name).map(|it| &it["schema"]),
            by_name => by_name.get(name),
        };
        if !parameter.is_some_and(|parameter| is_listed(parameter, &value.as_str().into())) {
            found.push(format!("{}: the parameter {name}={value}", request.path));
        }
    }
    check(spec, schema, answer, &request.path, &mut found);
    found
}

fn fits(pattern: &str, path: &str) -> bool {
    let (pattern, path) = (pattern.split('/'), path.split('/'));
    pattern.clone().count() == path.clone().count()
        && pattern.zip(path).all(|(wanted, given)| wanted.starts_with('{') || wanted == given)
}

fn is_listed(schema: &Value, value: &Value) -> bool {
    schema["enum"].as_array().is_none_or(|values| values.contains(value))
}

/// Names, types and enums. The fakes leave fields out, so none is required.
fn check(spec: &Value, schema: &Value, value: &Value, at: &str, found: &mut Vec<String>) {
    let schema = schema["$ref"].as_str().map_or(schema, |name| &spec["schemas"][name]);
    match (schema["type"].as_str(), value) {
        (None, _) | (_, Value::Null) => {}
        (Some("array"), Value::Array(items)) => {
            items.iter().for_each(|item| check(spec, &schema["items"], item, at, found));
        }
        (Some("object"), Value::Object(fields)) => {
            for (name, field) in fields.iter().filter(|_| schema["properties"].is_object()) {
                match schema["properties"].get(name) {
                    Some(schema) => check(spec, schema, field, &format!("{at}.{name}"), found),
                    None => found.push(format!("{at}: the field {name}")),
                }
            }
        }
        (Some("string"), Value::String(_)) if is_listed(schema, value) => {}
        (Some("integer" | "number"), Value::Number(_)) | (Some("boolean"), Value::Bool(_)) => {}
        _ => found.push(format!("{at}: the value {value}")),
    }
}
