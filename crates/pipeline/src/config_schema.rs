//! The JSON Schema of `crashlane.toml`. The settings types describe the file once it has been laid
//! over the defaults; this turns their schema into that of the file as a person writes it.

use anyhow::Result;
use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value, json};

use crate::{
    config::{FILE, Settings},
    libraries::SHARED_KEYS,
};

/// `defaults` is the text of `config/defaults.toml`.
pub fn config_schema(defaults: &str) -> Result<Value> {
    // Editors of TOML know no later draft.
    let generator = SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(for_toml))
        .into_generator();
    let mut schema = generator.into_root_schema_for::<Settings>().to_value();
    add_defaults(&mut schema, &toml::from_str(defaults)?);
    schema["title"] = FILE.into();

    let mut app = schema["properties"]["app_defaults"].take();
    let description = app.as_object_mut().and_then(|app| app.shift_remove("description"));
    let library = library_of(&app);
    let mut rules = Vec::new();
    for (key, table) in app["properties"].as_object_mut().into_iter().flatten() {
        let Some(whole) = loosen(table) else { continue };
        let whole = json!({ "properties": { key: whole } });
        rules.push(json!({ "properties": { "app_defaults": whole } }));
        rules.push(json!({
            "if": { "required": ["app_defaults"], "properties": { "app_defaults": { "required": [key] } } },
            "else": { "properties": { "apps": { "additionalProperties": whole } } },
        }));
    }
    let an_app = json!({ "$ref": "#/definitions/app" });
    schema["properties"]["app_defaults"] = json!({ "description": description, "allOf": [an_app] });
    let apps = &mut schema["properties"]["apps"];
    apps["additionalProperties"] = an_app;
    apps["propertyNames"] = json!({ "pattern": "^[A-Za-z0-9_][A-Za-z0-9_-]{0,99}$" });
    let names = apps["propertyNames"].clone();
    let libraries = &mut schema["properties"]["libraries"];
    libraries["additionalProperties"] = json!({ "$ref": "#/definitions/library" });
    libraries["propertyNames"] = names;
    schema["allOf"] = rules.into();
    schema["definitions"] = json!({ "app": app, "library": library });
    Ok(schema)
}

fn library_of(app: &Value) -> Value {
    let shared = SHARED_KEYS.map(|key| (key.to_owned(), app["properties"][key].clone()));
    let mut keys = Value::Object(Map::from_iter(shared));
    keys["repo"].as_object_mut().and_then(|repo| repo.shift_remove("default"));
    keys["prefixes"] = app["properties"]["app_prefixes"].clone();
    keys["prefixes"]["description"] =
        "The library's packages or binaries. By default, its sources decide.".into();
    json!({ "type": "object", "properties": keys, "required": ["repo"], "additionalProperties": false })
}

/// TOML has no null, and Rust's widths of numbers mean nothing to an editor.
fn for_toml(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some([some, none]) = schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && none["type"] == "null"
    {
        let some = some.as_object().cloned().unwrap_or_default();
        schema.shift_remove("anyOf");
        for (key, value) in some {
            schema.entry(key).or_insert(value);
        }
    }
    if let Some(kind) = schema.get_mut("type").filter(|kinds| kinds[1] == "null") {
        *kind = kind[0].take();
    }
    if let Some(Value::Array(words)) = schema.get_mut("enum") {
        words.retain(|word| !word.is_null());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    schema.retain(|key, value| match key.as_str() {
        "default" => !value.is_null() && !value.is_object(),
        key => key != "format" && key != "writeOnly",
    });
}

/// A key that has a default may be left out.
fn add_defaults(schema: &mut Value, defaults: &Value) {
    let Some(table) = defaults.as_object() else {
        schema["default"] = defaults.clone();
        return;
    };
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|key| key.as_str().is_none_or(|key| !table.contains_key(key)));
    }
    schema.retain(|key, value| key != "required" || *value != json!([]));
    for (key, default) in table {
        if let Some(property) = schema.get_mut("properties").and_then(|all| all.get_mut(key)) {
            add_defaults(property, default);
        }
    }
}

/// Lets a table with a `kind` lack any key, as an app may take it from `[app_defaults]`. It returns
/// the rule for a table that has nothing to take from.
fn loosen(table: &mut Value) -> Option<Value> {
    let table: &mut Map<_, _> = table.as_object_mut()?;
    let kinds = table.get_mut("oneOf")?.as_array_mut()?;
    let mut whole = Vec::new();
    for kind in kinds.iter_mut() {
        let required = kind.as_object_mut()?.shift_remove("required")?;
        let tag = kind["properties"]["kind"].clone();
        whole.push(json!({ "properties": { "kind": tag }, "required": required }));
        kind["properties"]["kind"]["description"] = kind["description"].clone();
    }
    let kinds = table.shift_remove("oneOf")?;
    table.insert("anyOf".to_owned(), kinds);
    Some(json!({ "anyOf": whole }))
}
