//! The template of a body: JSON whose strings may hold placeholders.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::domain::payload::{self, Members};

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum BodyTemplate {
    Text(String),
    List(Vec<BodyTemplate>),
    Fields(IndexMap<String, BodyTemplate>),
    /// A number with all its digits, a boolean or null.
    Literal(Box<RawValue>),
}

impl BodyTemplate {
    /// Its depth must have been checked.
    pub fn parse(json: &RawValue) -> Self {
        if let Some(text) = payload::string(json.get()) {
            return Self::Text(text.into_owned());
        }
        match Members::of(json.get()) {
            _ if !payload::is_container(json.get()) => Self::Literal(json.to_owned()),
            Members::Array(items) => Self::List(items.into_iter().map(Self::parse).collect()),
            Members::Object(fields) => {
                Self::Fields(fields.into_iter().map(|(name, value)| (name, Self::parse(value))).collect())
            }
        }
    }

    /// Every string that is not a key.
    pub fn strings(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => vec![text],
            Self::List(items) => items.iter().flat_map(Self::strings).collect(),
            Self::Fields(fields) => fields.values().flat_map(Self::strings).collect(),
            Self::Literal(_) => Vec::new(),
        }
    }
}

impl<'de> Deserialize<'de> for BodyTemplate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(deserializer).map(|json| Self::parse(&json))
    }
}
