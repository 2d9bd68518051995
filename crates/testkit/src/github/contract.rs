//! Holds the fake and its clients to GitHub's OpenAPI description, when that is at hand. It leaves
//! out GraphQL, issues, jobs and annotations.

use std::{
    collections::HashMap,
    fs,
    sync::{LazyLock, Mutex},
};

use jsonschema::Validator;
use serde_json::{Value, json};

use super::Request;

pub static CONTRACT: LazyLock<Option<Contract>> = LazyLock::new(|| {
    let file = crate::shared("specs/forges/github.openapi.json")?;
    let spec: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let (mut requests, mut answers) = (spec.clone(), spec);
    to_json_schema(&mut requests, true);
    // Answers hold only the fields that crashlane uses, so none is required of them.
    to_json_schema(&mut answers, false);
    Some(Contract { requests, answers, validators: Mutex::default() })
});

pub struct Contract {
    requests: Value,
    answers: Value,
    validators: Mutex<HashMap<String, Validator>>,
}

impl Contract {
    /// Every way in which one exchange departs from the description. `path` has no prefix.
    pub fn breaches(&self, request: &Request, path: &str, answer: &Value) -> Vec<String> {
        let fits = |template: &&String| {
            let parts = template.split('/').zip(path.split('/'));
            template.split('/').count() == path.split('/').count()
                && parts.into_iter().all(|(wanted, part)| wanted == part || wanted.starts_with('{'))
        };
        let Some(template) = self.requests["paths"].as_object().unwrap().keys().find(fits) else {
            return Vec::new();
        };
        let method = request.method.to_lowercase();
        let asked = &self.requests["paths"][template][&method];
        let json = |message: &Value| message["content"]["application/json"]["schema"].clone();
        let asked = if method == "get" { self.query(asked) } else { json(&asked["requestBody"]) };
        let answered = match request.status {
            0 => json!(true),
            status @ 200..300 => {
                json(&self.answers["paths"][template][&method]["responses"][status.to_string()])
            }
            422 => json!({ "$ref": "#/components/schemas/validation-error" }),
            _ => json!({ "$ref": "#/components/schemas/basic-error" }),
        };
        let mut errors = self.errors(&self.requests, asked, &request.parameters);
        errors.extend(self.errors(&self.answers, answered, answer));
        errors.iter().map(|error| format!("{} {path} {error}", request.method)).collect()
    }

    fn query(&self, operation: &Value) -> Value {
        let mut query = json!({ "properties": {}, "additionalProperties": false });
        for parameter in operation["parameters"].as_array().unwrap() {
            let referred =
                parameter["$ref"].as_str().and_then(|to| self.requests.pointer(&to[1..]));
            let parameter = referred.unwrap_or(parameter);
            if parameter["in"] == "query" {
                let name = parameter["name"].as_str().unwrap();
                query["properties"][name] = parameter["schema"].clone();
            }
        }
        query
    }

    fn errors(&self, spec: &Value, schema: Value, instance: &Value) -> Vec<String> {
        let mut validators = self.validators.lock().unwrap();
        let key = schema.to_string();
        let compile = || {
            let mut whole = json!({ "allOf": [schema] });
            // The shared schemas are large, so only a schema that refers to one gets them.
            if key.contains("$ref") {
                whole["components"] = json!({ "schemas": spec["components"]["schemas"] });
            }
            jsonschema::validator_for(&whole).unwrap()
        };
        let errors = validators.entry(key.clone()).or_insert_with(compile).iter_errors(instance);
        errors.map(|error| format!("at \"{}\": {error}", error.instance_path())).collect()
    }
}

/// Rewrites OpenAPI's `nullable`, and closes objects so that a misspelt field is caught.
fn to_json_schema(schema: &mut Value, keep_required: bool) {
    match schema {
        Value::Array(items) => {
            items.iter_mut().for_each(|item| to_json_schema(item, keep_required))
        }
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| to_json_schema(field, keep_required));
            let Some(kind) = fields.get("type").filter(|kind| kind.is_string()).cloned() else {
                return;
            };
            if fields.get("nullable") == Some(&json!(true)) {
                fields["type"] = json!([kind, "null"]);
                if let Some(Value::Array(values)) = fields.get_mut("enum") {
                    values.push(Value::Null);
                }
            }
            if fields.contains_key("properties") {
                fields.insert("additionalProperties".into(), false.into());
            }
            if !keep_required {
                fields.remove("required");
            }
        }
        _ => {}
    }
}
