//! Payload filters: `{JSON pointer: value or [values]}`.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::check;
use super::payload::{self, Members};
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

    pub fn matches(&self, payload: &mut Values) -> bool {
        self.0.iter().all(|(pointer, wanted)| {
            let found =
                super::payload::pointer_steps(pointer).fold(&mut *payload, |values, step| values.at(step));
            let found = found.scalars();
            choices(wanted).iter().filter_map(Scalar::of).any(|choice| found.contains(&choice))
        })
    }
}

fn choices(wanted: &Value) -> &[Value] {
    wanted.as_array().map_or(std::slice::from_ref(wanted), Vec::as_slice)
}

/// All the values that one pointer leads to: more than one where it has gone through an array. Each part of
/// a payload is parsed once, however many filters ask.
#[derive(Default)]
pub struct Values<'a> {
    found: Vec<&'a str>,
    /// The elements of those that are arrays, once parsed.
    arrays: Option<Vec<Vec<&'a RawValue>>>,
    /// The fields of those that are objects and of the objects in those that are arrays, once parsed.
    fields: Option<HashMap<String, Vec<&'a str>>>,
    scalars: Option<HashSet<Scalar>>,
    below: HashMap<String, Values<'a>>,
}

impl<'a> Values<'a> {
    pub fn of_payload(data: &'a [u8]) -> Self {
        Self { found: vec![str::from_utf8(data).unwrap_or_default()], ..Self::default() }
    }

    fn at(&mut self, step: String) -> &mut Self {
        let mut found = Vec::new();
        if !self.below.contains_key(&step) {
            found = self.fields().remove(&step).unwrap_or_default();
            if let Some(index) = payload::index(&step) {
                found.extend(
                    self.arrays().iter().filter_map(|items| items.get(index).copied().map(RawValue::get)),
                );
            }
        }
        self.below.entry(step).or_insert_with(|| Self { found, ..Self::default() })
    }

    fn arrays(&mut self) -> &[Vec<&'a RawValue>] {
        let arrays = self.found.iter().filter(|json| json.starts_with('['));
        self.arrays.get_or_insert_with(|| arrays.filter_map(|json| serde_json::from_str(json).ok()).collect())
    }

    /// The values, with the elements of each array among them.
    fn with_elements(&mut self) -> Vec<&'a str> {
        let mut all = self.found.clone();
        all.extend(self.arrays().iter().flatten().copied().map(RawValue::get));
        all
    }

    fn fields(&mut self) -> &mut HashMap<String, Vec<&'a str>> {
        let unparsed = if self.fields.is_none() { self.with_elements() } else { Vec::new() };
        let fields = self.fields.get_or_insert_default();
        for json in unparsed.into_iter().filter(|json| json.starts_with('{')) {
            if let Members::Object(members) = Members::of(json) {
                members
                    .into_iter()
                    .for_each(|(name, value)| fields.entry(name).or_default().push(value.get()));
            }
        }
        fields
    }

    fn scalars(&mut self) -> &HashSet<Scalar> {
        let unparsed = if self.scalars.is_none() { self.with_elements() } else { Vec::new() };
        // An escape makes six bytes of one.
        let could_match = |json: &&str| json.len() <= 6 * MAX_BYTES && !payload::is_container(json);
        let parse = |json| Scalar::of(&serde_json::from_str(json).ok()?);
        self.scalars
            .get_or_insert_with(|| unparsed.into_iter().filter(could_match).filter_map(parse).collect())
    }
}

/// `2.50` is `2.5` and `1.0` is `1`, but whole numbers are compared to the last digit.
#[derive(PartialEq, Eq, Hash)]
enum Scalar {
    Null,
    Boolean(bool),
    Whole(i128),
    /// The bits of a float.
    Other(u64),
    Text(String),
}

impl Scalar {
    fn of(value: &Value) -> Option<Self> {
        Some(match value {
            Value::Null => Self::Null,
            Value::Bool(boolean) => Self::Boolean(*boolean),
            Value::String(text) => Self::Text(text.clone()),
            Value::Number(number) => match (number.as_i128(), number.as_f64()?) {
                (Some(whole), _) => Self::Whole(whole),
                (None, float) if float.fract() == 0.0 && float.abs() <= u64::MAX as f64 => {
                    Self::Whole(float as i128)
                }
                (None, float) => Self::Other(float.to_bits()),
            },
            Value::Array(_) | Value::Object(_) => return None,
        })
    }
}
