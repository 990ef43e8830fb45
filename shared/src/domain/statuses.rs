//! Lists of HTTP statuses, like `["2xx", "302"]`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::check;
use crate::{Error, Result};

const MAX_STATUSES: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Value>")]
pub struct Statuses(Vec<String>);

impl From<Vec<Value>> for Statuses {
    fn from(given: Vec<Value>) -> Self {
        let text = |status: &Value| status.as_str().map_or(status.to_string(), |it| it.trim().to_lowercase());
        Self(given.iter().map(text).collect())
    }
}

impl Statuses {
    pub fn any_2xx() -> Self {
        Self(vec!["2xx".to_owned()])
    }

    pub fn contains(&self, status: u16) -> bool {
        let digits = status.to_string();
        self.0.iter().any(|listed| digits.starts_with(listed.trim_end_matches('x')))
    }

    pub fn check_successes(&self) -> Result<()> {
        if self.0.is_empty() {
            return Err(Error::invalid("successStatuses", "give at least one, like \"2xx\""));
        }
        self.check("successStatuses", b'2', "\"2xx\" or \"302\"")
    }

    pub fn check_retried(&self) -> Result<()> {
        self.check("retry.statuses", b'3', "\"429\" or \"5xx\"")
    }

    fn check(&self, field: &str, lowest_class: u8, examples: &str) -> Result<()> {
        check::at_most(field, self.0.len(), MAX_STATUSES)?;
        let is_status = |text: &str| match text.as_bytes() {
            [class, b'x', b'x'] | [class, b'0'..=b'9', b'0'..=b'9'] => (lowest_class..=b'5').contains(class),
            _ => false,
        };
        match self.0.iter().find(|text| !is_status(text)) {
            Some(text) => Err(Error::invalid(field, format!("{text:?} is not like {examples}"))),
            None => Ok(()),
        }
    }
}
