//! Making a schema that refers to other parts of its document into one that stands alone.

use indexmap::IndexSet;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use crate::schemas::nullable::{BY_NAME, PAYLOADS};
use crate::{Error, Result};

/// References can multiply a small document without end. Past these bounds they stay references.
const MAX_INLINED_BYTES: usize = 256 << 10;
const MAX_INLINED_DEPTH: usize = 60;
const MAX_BYTES: usize = 4 << 20;
const MAX_HOPS: usize = 32;

#[derive(Clone, Copy)]
pub struct Document<'a>(pub &'a Value);

impl<'a> Document<'a> {
    fn target(self, reference: &str) -> Result<&'a Value> {
        let refuse = |problem| Error::invalid("$ref", format!("{reference:?} {problem}"));
        let pointer = reference.strip_prefix('#');
        let pointer = pointer.ok_or_else(|| refuse("is outside the document; bundle it into one file"))?;
        let target = self.0.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
        target.ok_or_else(|| refuse("leads to nothing in the document"))
    }

    /// The object itself, or the one that it refers to.
    pub fn follow(self, mut object: &'a Value) -> Result<&'a Value> {
        for _ in 0..MAX_HOPS {
            let Some(reference) = object["$ref"].as_str() else { return Ok(object) };
            object = self.target(reference)?;
        }
        Err(Error::invalid("$ref", "it goes round in a circle"))
    }

    /// What the schema refers to is written in its place. What cannot be, such as itself, goes in its `$defs`.
    pub fn standalone(self, schema: &'a Value) -> Result<Value> {
        let mut copier = Copier { document: self, open: Vec::new(), shared: IndexSet::new(), bytes: 0 };
        let mut copy = copier.copy(schema, 0)?;
        let mut definitions = Map::new();
        while let Some(&reference) = copier.shared.get_index(definitions.len()) {
            if copier.bytes > MAX_BYTES {
                return Err(Error::too_large(
                    "schema",
                    format!("with all that it refers to, it is over {MAX_BYTES} bytes"),
                ));
            }
            copier.open = vec![reference];
            definitions.insert(name_of(definitions.len()), copier.copy(self.target(reference)?, 0)?);
        }
        if let Some(keywords) = copy.as_object_mut().filter(|_| !definitions.is_empty()) {
            keywords.insert("$defs".to_owned(), definitions.into());
        }
        Ok(copy)
    }
}

fn name_of(definition: usize) -> String {
    format!("shared{definition}")
}

struct Copier<'a> {
    document: Document<'a>,
    /// The references whose targets are being copied.
    open: Vec<&'a str>,
    /// Those that go in `$defs`.
    shared: IndexSet<&'a str>,
    /// About how much has been written.
    bytes: usize,
}

impl<'a> Copier<'a> {
    fn copy(&mut self, schema: &'a Value, depth: usize) -> Result<Value> {
        let keywords = match schema {
            Value::Array(schemas) => return schemas.iter().map(|it| self.copy(it, depth + 1)).collect(),
            Value::Object(keywords) => keywords,
            other => return Ok(self.verbatim(other)),
        };
        let mut copy = Map::new();
        for (keyword, value) in keywords {
            self.bytes += keyword.len() + 4;
            let value = match (keyword.as_str(), value) {
                // They name places in the document, which the copy does not have.
                ("$ref" | "$id" | "$schema" | "$defs" | "definitions" | "discriminator", _) => continue,
                (name, _) if PAYLOADS.contains(&name) || name.starts_with("x-") => self.verbatim(value),
                (name, Value::Object(named)) if BY_NAME.contains(&name) => {
                    self.bytes += named.keys().map(|name| name.len() + 4).sum::<usize>();
                    let copies = named.iter().map(|(name, it)| Ok((name.clone(), self.copy(it, depth + 2)?)));
                    copies.collect::<Result<Map<_, _>>>()?.into()
                }
                _ => self.copy(value, depth + 1)?,
            };
            copy.insert(keyword.clone(), value);
        }
        move_exclusive_bounds(&mut copy);
        let Some(reference) = keywords.get("$ref").and_then(Value::as_str) else { return Ok(copy.into()) };
        let target = self.resolve(reference, depth + 2)?;
        if copy.is_empty() {
            return Ok(target);
        }
        match copy.entry("allOf").or_insert(json!([])) {
            Value::Array(all) => all.push(target),
            _ => return Err(Error::invalid("allOf", "use a list of schemas")),
        }
        Ok(copy.into())
    }

    fn verbatim(&mut self, value: &Value) -> Value {
        self.bytes += value.as_str().map_or_else(|| value.to_string().len(), str::len);
        value.clone()
    }

    fn resolve(&mut self, reference: &'a str, depth: usize) -> Result<Value> {
        if self.open.contains(&reference) || self.bytes > MAX_INLINED_BYTES || depth > MAX_INLINED_DEPTH {
            let (index, _) = self.shared.insert_full(reference);
            return Ok(json!({ "$ref": format!("#/$defs/{}", name_of(index)) }));
        }
        self.open.push(reference);
        let copy = self.copy(self.document.target(reference)?, depth);
        self.open.pop();
        copy
    }
}

/// OpenAPI 3.0 writes an exclusive bound as a flag beside the inclusive one.
fn move_exclusive_bounds(schema: &mut Map<String, Value>) {
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) else { continue };
        schema.shift_remove(exclusive);
        if is_exclusive && let Some(bound) = schema.shift_remove(inclusive) {
            schema.insert(exclusive.to_owned(), bound);
        }
    }
}
