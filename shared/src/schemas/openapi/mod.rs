//! Reading event types from the `webhooks` of an OpenAPI document.

mod references;
mod yaml;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use self::references::Document;
use crate::domain::content_type::Syntax;
use crate::store::catalog::EventType;
use crate::{Error, Result};

const METHODS: [&str; 5] = ["post", "put", "patch", "get", "delete"];

/// Takes JSON or YAML.
pub fn parse(text: &[u8]) -> Result<Value> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let json = serde_json::from_slice(text).map_err(|error| format!("not valid JSON: {error}"));
    let parsed = json.or_else(|as_json| {
        // YAML is tried even after a brace, since it has those too.
        yaml::parse(text).map_err(|error| match text.trim_ascii_start().starts_with(b"{") {
            true => as_json,
            false => format!("neither JSON nor valid YAML: {error}"),
        })
    });
    parsed.map_err(|problem| Error::invalid("document", problem))
}

/// The document's webhooks by name. Each is read only when it is called for.
pub fn webhooks(root: &Value) -> Result<Vec<(&str, impl Fn() -> Result<EventType>)>> {
    let version = root.get("openapi").map(|version| version.to_string());
    if !version.is_some_and(|version| version.trim_start_matches('"').starts_with("3.")) {
        return Err(Error::invalid("openapi", "use an OpenAPI 3.0 or 3.1 document"));
    }
    let sections = ["webhooks", "x-webhooks"].into_iter().filter_map(|name| root.get(name)?.as_object());
    let reader = |name: &str, item| {
        let name = name.to_owned();
        move || event_type(Document(root), &name, item)
    };
    let all: Vec<_> = sections.flatten().map(|(name, item)| (name.as_str(), reader(name, item))).collect();
    if all.is_empty() {
        return Err(Error::invalid("webhooks", "the document has none, here or in `x-webhooks`"));
    }
    Ok(all)
}

fn event_type<'a>(document: Document<'a>, name: &str, item: &'a Value) -> Result<EventType> {
    let item = document.follow(item)?;
    let operation = METHODS.iter().find_map(|method| item.get(method));
    let operation = operation.ok_or_else(|| Error::invalid("post", "the webhook describes no request"))?;
    let texts = [operation, item].into_iter().flat_map(|it| [&it["description"], &it["summary"]]);
    let description = texts.filter_map(Value::as_str).map(str::trim).find(|text| !text.is_empty());

    let content = document.follow(&operation["requestBody"])?["content"].as_object();
    let json = content.into_iter().flatten().find(|(media, _)| Syntax::of(media) == Syntax::Json);
    let json = json.map_or(&Value::Null, |(_, described)| described);
    let schema = json.get("schema").map(|schema| document.standalone(schema)).transpose()?;
    let named = json["examples"].as_object().and_then(|examples| examples.values().next());
    let named = named.map(|example| document.follow(example)).transpose()?.and_then(|it| it.get("value"));
    let in_schema = schema.as_ref().and_then(|schema| schema["examples"].get(0).or(schema.get("example")));
    Ok(EventType {
        name: name.to_owned(),
        description: description.map(str::to_owned),
        example: json.get("example").or(named).or(in_schema).map(raw),
        schema: schema.as_ref().map(raw),
        deprecated: operation["deprecated"] == true,
        ..EventType::default()
    })
}

fn raw(value: &Value) -> Box<RawValue> {
    to_raw_value(value).expect("a value is JSON")
}
