//! Holding payloads to the catalog's JSON Schemas.

mod metered;
mod nullable;
pub mod openapi;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonschema::Validator;
use quick_cache::sync::Cache;
use serde::Deserialize;
use serde_json::Value;

use self::metered::{Budget, Metered};
use crate::store::catalog::Listing;
use crate::{Error, Result};

/// How much work a check may take. A step is one look at a value.
const BASE_STEPS: u64 = 1_000_000;
const STEPS_A_BYTE: u64 = 200;
const TIME_A_REQUEST: Duration = Duration::from_secs(5);

/// What a listed event type asks of a publish.
pub struct Rules {
    pub schema: Option<Schema>,
    pub poll_only: bool,
}

/// Compiled rules, by the version of their listing. They are not among the app's caches, so that a function
/// that publishes nothing links no validator.
pub struct Validators(Cache<u64, Arc<Rules>>);

impl Default for Validators {
    fn default() -> Self {
        Self(Cache::new(1024))
    }
}

impl Validators {
    pub fn rules(&self, listing: &Listing) -> Result<Arc<Rules>> {
        self.0.get_or_insert_with(&listing.version(), || {
            let listed = listing.read()?;
            let enforced = listed.schema.filter(|_| !listed.is_advisory && !listed.archived);
            let schema = enforced.map(|schema| Schema::compile(schema.get())).transpose()?;
            Ok(Arc::new(Rules { schema, poll_only: listed.poll_only }))
        })
    }
}

/// For a schema that no payload is held to, and that may therefore refer to others. It may be of draft 7, as
/// Svix's are.
pub fn check_form(schema: &str) -> Result<()> {
    let schema: Value = serde_json::from_str(schema).map_err(|error| Error::invalid("schema", error))?;
    jsonschema::draft7::meta::validate(&schema).map_err(|error| {
        Error::invalid(format!("schema{}", error.instance_path()), format!("use a JSON Schema: {error}"))
    })
}

pub struct Schema(Validator<Metered>);

impl Schema {
    /// `jsonschema` is built without its resolvers, so an outside `$ref` fails here and fetches nothing.
    pub fn compile(schema: &str) -> Result<Self> {
        let mut schema: Value =
            serde_json::from_str(schema).map_err(|error| Error::invalid("schema", error))?;
        nullable::allow_nulls(&mut schema);
        jsonschema::options_for::<Metered>().build(&schema).map(Self).map_err(|error| {
            let place = error.instance_path();
            Error::invalid(
                format!("schema{place}"),
                format!("use a JSON Schema with no outside `$ref`: {error}"),
            )
        })
    }

    /// The depth of `data` must have been checked. `began` is when the request's first check did.
    pub fn check(&self, field: &str, data: &[u8], began: Instant) -> Result<()> {
        let mut parser = serde_json::Deserializer::from_slice(data);
        parser.disable_recursion_limit();
        let value = Value::deserialize(&mut parser).map_err(|error| {
            Error::invalid(field, format!("it cannot be checked against its schema: {error}"))
        })?;
        let steps = BASE_STEPS + STEPS_A_BYTE * data.len() as u64;
        let budget = Budget { steps, deadline: began + TIME_A_REQUEST };
        let is_valid = metered::run(budget, &value, |node| self.0.is_valid(node)).ok_or_else(|| {
            let cure = "simplify the catalog's schema, or send less";
            Error::refused(400, "schema_too_costly", format!("{field}: checking it takes too long; {cure}"))
        })?;
        if is_valid {
            return Ok(());
        }
        let explain = |node| {
            let error = self.0.validate(node).err()?;
            Some(format!("{}: {}", error.instance_path(), error.masked()))
        };
        let problem =
            metered::run(budget, &value, explain).flatten().unwrap_or_else(|| ": it is not valid".into());
        Err(Error::refused(400, "schema_violation", format!("{field}{problem}, says the catalog's schema")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_that_backtracks_is_cut_off() {
        let (pattern, text) = (r"^(?=a)(a|a)*\1b$", "a".repeat(14));
        let names: serde_json::Map<_, _> = (0..20_000).map(|n| (format!("{text}{n}"), json!(0))).collect();
        for (schema, data) in [
            (json!({ "items": { "not": { "pattern": pattern } } }), json!(vec![&text; 20_000])),
            (json!({ "patternProperties": { pattern: false } }), json!(names)),
        ] {
            let schema = Schema::compile(&schema.to_string()).unwrap();
            let began = Instant::now() - TIME_A_REQUEST + Duration::from_millis(300);
            let refusal = schema.check("data", data.to_string().as_bytes(), began).unwrap_err();
            assert_eq!(refusal.code(), "schema_too_costly");
        }
    }

    #[test]
    fn a_check_ends_when_its_steps_are_used_up() {
        let (schema, data) = (Schema::compile(r#"{"items":{"minimum":0}}"#).unwrap(), json!(vec![1; 100]));
        for (steps, outcome) in [(50, None), (5000, Some(true))] {
            let budget = Budget { steps, deadline: Instant::now() + TIME_A_REQUEST };
            assert_eq!(metered::run(budget, &data, |node| schema.0.is_valid(node)), outcome);
        }
    }
}
