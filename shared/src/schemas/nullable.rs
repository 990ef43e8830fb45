//! OpenAPI 3.0's `nullable`, which JSON Schema would ignore.

use serde_json::{Map, Value, json};

/// Keywords whose values are payloads, not schemas.
pub(super) const PAYLOADS: [&str; 5] = ["const", "default", "enum", "example", "examples"];
/// Keywords whose values are schemas by name.
pub(super) const BY_NAME: [&str; 6] =
    ["$defs", "definitions", "dependentSchemas", "patternProperties", "properties", "schemas"];
/// Keywords through which another schema could refuse `null`.
const DELEGATING: [&str; 4] = ["$ref", "allOf", "anyOf", "oneOf"];

/// Makes each schema that says `"nullable": true` accept `null`.
pub fn allow_nulls(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(allow_nulls),
        Value::Object(keywords) => {
            for (keyword, value) in
                keywords.iter_mut().filter(|(keyword, _)| !PAYLOADS.contains(&keyword.as_str()))
            {
                match value {
                    Value::Object(named) if BY_NAME.contains(&keyword.as_str()) => {
                        named.values_mut().for_each(allow_nulls)
                    }
                    other => allow_nulls(other),
                }
            }
            if keywords.get("nullable") == Some(&Value::Bool(true)) {
                allow_null(keywords);
            }
        }
        _ => {}
    }
}

fn allow_null(keywords: &mut Map<String, Value>) {
    for (keyword, null) in [("type", json!("null")), ("enum", Value::Null)] {
        match keywords.get_mut(keyword) {
            Some(Value::Array(choices)) if !choices.contains(&null) => choices.push(null),
            Some(one @ Value::String(_)) if *one != null => *one = Value::Array(vec![one.take(), null]),
            _ => {}
        }
    }
    let delegated: Map<_, _> =
        DELEGATING.iter().filter_map(|keyword| keywords.remove_entry(*keyword)).collect();
    if !delegated.is_empty() {
        keywords.insert("anyOf".to_owned(), json!([{ "type": "null" }, delegated]));
    }
}
