//! Holds the fake and its clients to GitHub's OpenAPI description, when that is at hand.

use std::{fs, sync::LazyLock};

use jsonschema::Validator;
use serde_json::{Value, json};

const PULLS: &str = "/paths/~1repos~1{owner}~1{repo}~1pulls";
const JSON_SCHEMA: &str = "content/application~1json/schema";

pub static CONTRACT: LazyLock<Option<Contract>> = LazyLock::new(|| {
    let file = crate::shared("specs/forges/github.openapi.json")?;
    Some(Contract::new(&serde_json::from_slice(&fs::read(file).unwrap()).unwrap()))
});

pub struct Contract {
    list_query: Validator,
    create_body: Validator,
    listed: Validator,
    created: Validator,
    invalid: Validator,
    refused: Validator,
}

impl Contract {
    fn new(spec: &Value) -> Self {
        let at = |pointer: &str| spec.pointer(pointer).unwrap().clone();
        // Answers hold only the fields that crashlane uses, so none is required of them.
        let answer = |mut schema: Value| {
            schema["components"] = json!({ "schemas": spec["components"]["schemas"] });
            validator(schema, false)
        };
        let mut query = json!({ "type": "object", "properties": {} });
        for parameter in at(&format!("{PULLS}/get/parameters")).as_array().unwrap() {
            let parameter = parameter["$ref"].as_str().map_or(parameter.clone(), |to| at(&to[1..]));
            if parameter["in"] == "query" {
                let name = parameter["name"].as_str().unwrap();
                query["properties"][name] = parameter["schema"].clone();
            }
        }
        Self {
            list_query: validator(query, true),
            create_body: validator(at(&format!("{PULLS}/post/requestBody/{JSON_SCHEMA}")), true),
            listed: answer(at(&format!("{PULLS}/get/responses/200/{JSON_SCHEMA}"))),
            created: answer(at(&format!("{PULLS}/post/responses/201/{JSON_SCHEMA}"))),
            invalid: answer(at("/components/schemas/validation-error")),
            refused: answer(at("/components/schemas/basic-error")),
        }
    }

    /// Every way in which one exchange on the pull requests route departs from the description.
    pub fn breaches(&self, request: &super::Request, answer: &Value) -> Vec<String> {
        let asked = if request.method == "GET" { &self.list_query } else { &self.create_body };
        let answered = match request.status {
            200 => &self.listed,
            201 => &self.created,
            422 => &self.invalid,
            _ => &self.refused,
        };
        let errors = asked.iter_errors(&request.parameters).chain(answered.iter_errors(answer));
        errors
            .map(|error| format!("{} at \"{}\": {error}", request.method, error.instance_path()))
            .collect()
    }
}

fn validator(mut schema: Value, keep_required: bool) -> Validator {
    to_json_schema(&mut schema, keep_required);
    jsonschema::validator_for(&schema).unwrap()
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
