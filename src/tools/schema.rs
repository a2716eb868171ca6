//! Argument schemas in the subset of JSON Schema that every client accepts: no `$ref`, no type
//! arrays, no boolean schemas, no formats, and defaults only in the descriptions.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::text;

pub fn of<T: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generated = settings.into_generator().into_root_schema_for::<T>();
    let generated = generated.to_value();
    let mut properties = json!({});
    for (name, schema) in generated["properties"].as_object().into_iter().flatten() {
        properties[name] = portable(schema);
    }
    properties["format"] = json!({
        "type": "string",
        "description": "Default markdown.",
        "enum": ["markdown", "json"],
    });
    let mut schema = Map::from_iter([("type".to_owned(), "object".into())]);
    schema.insert("properties".to_owned(), properties);
    schema.extend((generated.get("required")).map(|names| ("required".to_owned(), names.clone())));
    schema
}

fn portable(schema: &Value) -> Value {
    let is_kept = |item: &&Value| !item.is_null() && *item != "null";
    let mut kept = json!({});
    for key in ["type", "description", "enum", "items"] {
        kept[key] = match (key, &schema[key]) {
            (_, Value::Null) => continue,
            ("type", Value::Array(types)) => json!(types.iter().find(is_kept)),
            ("enum", Value::Array(values)) => values.iter().filter(is_kept).cloned().collect(),
            ("items", items) => portable(items),
            (_, other) => text::plain(other).replace('\n', " ").into(),
        };
    }
    kept
}
