//! Looking into a payload one level at a time. Values stay as they were written, so numbers keep their
//! digits, and one that `Value` cannot hold spoils nothing elsewhere.

use std::borrow::Cow;
use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::value::RawValue;

/// What an array or object holds. Any other value has no members.
pub enum Members<'a> {
    Array(Vec<&'a RawValue>),
    Object(IndexMap<String, &'a RawValue>),
}

impl<'a> Members<'a> {
    pub fn of(json: &'a str) -> Self {
        match json.as_bytes().first() {
            Some(b'[') => Self::Array(serde_json::from_str(json).unwrap_or_default()),
            Some(b'{') => Self::Object(serde_json::from_str(json).unwrap_or_default()),
            _ => Self::Array(Vec::new()),
        }
    }

    fn get(&self, step: &str) -> Option<&'a str> {
        let member = match self {
            Self::Array(items) => items.get(index(step)?),
            Self::Object(fields) => fields.get(step),
        };
        member.copied().map(RawValue::get)
    }
}

/// The value that a JSON pointer leads to.
pub fn at_pointer<'a>(json: &'a str, pointer: &str) -> Option<&'a str> {
    pointer_steps(pointer).try_fold(json, |json, step| Members::of(json).get(&step))
}

pub fn pointer_steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}

/// `01` and `+1` are not indices.
pub fn index(step: &str) -> Option<usize> {
    step.parse().ok().filter(|at: &usize| at.to_string() == step)
}

pub fn is_container(json: &str) -> bool {
    json.starts_with(['[', '{'])
}

/// The text of a JSON string. One with half a surrogate pair keeps its escapes.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let written = json.strip_prefix('"')?.strip_suffix('"')?;
    Some(serde_json::from_str(json).map_or(written.into(), Cow::Owned))
}

/// A payload of which each part is parsed once, however many paths lead through it.
pub struct Document<'a> {
    root: &'a str,
    /// By where they start.
    members: HashMap<usize, Members<'a>>,
}

impl<'a> Document<'a> {
    pub fn new(root: &'a str) -> Self {
        Self { root, members: HashMap::new() }
    }

    /// The JSON at a path like `items.0.sku`.
    pub fn get(&mut self, path: &str) -> Option<&'a str> {
        path.split('.').try_fold(self.root, |json, step| {
            self.members.entry(json.as_ptr().addr()).or_insert_with(|| Members::of(json)).get(step)
        })
    }
}
