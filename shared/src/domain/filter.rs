//! Payload filters: `{JSON pointer: value or [values]}`.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::check;
use crate::{Error, Result};

const MAX_POINTERS: usize = 20;
const MAX_BYTES: usize = 8192;
const MAX_POINTER_STEPS: usize = 32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter(IndexMap<String, Value>);

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn check(&self) -> Result<()> {
        check::at_most("filter", self.0.len(), MAX_POINTERS)?;
        if serde_json::to_vec(self).map_or(0, |json| json.len()) > MAX_BYTES {
            return Err(Error::too_large("filter", format!("the limit is {MAX_BYTES} bytes")));
        }
        for (pointer, wanted) in &self.0 {
            let field = format!("filter[{pointer:?}]");
            let escapes_are_whole = pointer.split('~').skip(1).all(|rest| rest.starts_with(['0', '1']));
            if !(pointer.is_empty() || pointer.starts_with('/')) || !escapes_are_whole {
                return Err(Error::invalid(field, "use a JSON pointer, like /order/status"));
            }
            check::at_most(&field, pointer.matches('/').count(), MAX_POINTER_STEPS)?;
            let choices = choices(wanted);
            if choices.is_empty() || choices.iter().any(|choice| choice.is_array() || choice.is_object()) {
                return Err(Error::invalid(
                    field,
                    "use a string, number, boolean or null, or a list of one or more",
                ));
            }
        }
        Ok(())
    }

    pub fn matches(&self, document: &mut Document) -> bool {
        self.0.iter().all(|(pointer, wanted)| {
            document
                .find(pointer)
                .is_some_and(|found| choices(wanted).iter().any(|choice| equal(choice, &found)))
        })
    }
}

fn choices(wanted: &Value) -> &[Value] {
    wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice)
}

/// A payload that is parsed only along the pointers asked for, and each part once however many filters
/// ask. So a number or escape which `Value` cannot hold spoils nothing elsewhere.
pub struct Document<'a> {
    root: &'a str,
    /// The members of each object or array, by where it starts.
    members: HashMap<usize, Members<'a>>,
}

impl<'a> Document<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { root: str::from_utf8(data).unwrap_or_default(), members: HashMap::new() }
    }

    /// `None` for anything that no filter could hold.
    fn find(&mut self, pointer: &str) -> Option<Value> {
        let mut json = self.root;
        for step in pointer.split('/').skip(1) {
            let members = self.members.entry(json.as_ptr().addr()).or_insert_with(|| Members::of(json));
            json = members.get(step)?.get();
        }
        // An escape makes six bytes of one.
        let could_match = json.len() <= 6 * MAX_BYTES && !json.starts_with(['[', '{']);
        could_match.then(|| serde_json::from_str(json).ok())?
    }
}

enum Members<'a> {
    Array(Vec<&'a RawValue>),
    Object(HashMap<String, &'a RawValue>),
}

impl<'a> Members<'a> {
    fn of(json: &'a str) -> Self {
        serde_json::from_str(json)
            .map_or_else(|_| Self::Object(serde_json::from_str(json).unwrap_or_default()), Self::Array)
    }

    fn get(&self, step: &str) -> Option<&'a RawValue> {
        match self {
            // In a pointer, `01` and `+1` are not indices.
            Self::Array(items) => items.get(step.parse().ok().filter(|at: &usize| at.to_string() == step)?),
            Self::Object(fields) => fields.get(&step.replace("~1", "/").replace("~0", "~")),
        }
        .copied()
    }
}

/// `2.50` is `2.5` and `1.0` is `1`, but whole numbers are compared to the last digit.
fn equal(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        _ => one == other,
    }
}
