//! Query parameters as Svix's clients write them: a list is a repeated name, or values joined by commas.

use std::fmt::Display;
use std::str::FromStr;

use hookwell_shared::store::staged::Staged;
use hookwell_shared::{Error, Result};
use indexmap::IndexMap;

use crate::call::Call;

/// The parameters that have not been taken yet.
pub struct Query(IndexMap<String, String>);

impl Query {
    pub fn of(call: &Call) -> Self {
        let mut values = IndexMap::<String, String>::new();
        let pairs = form_urlencoded::parse(call.parts.uri.query().unwrap_or_default().as_bytes());
        for (name, value) in pairs.filter(|(_, value)| !value.is_empty()) {
            let name = name.trim_end_matches("[]").to_owned();
            values.entry(name).and_modify(|list| list.extend([",", &value])).or_insert(value.to_string());
        }
        Self(values)
    }

    pub fn take<T: FromStr<Err: Display>>(&mut self, name: &str) -> Result<Option<T>> {
        self.0
            .shift_remove(name)
            .map(|text| text.parse().map_err(|error| unreadable(name, error)))
            .transpose()
    }

    pub fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        self.0.get_mut(name).into_iter().for_each(|text| text.make_ascii_lowercase());
        Ok(self.take(name)?.unwrap_or(default))
    }

    /// Refuses what is left, so that no filter is overlooked.
    pub fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(name) => Err(invalid(name, "Hookwell does not take this parameter here; leave it out")),
            None => Ok(()),
        }
    }

    /// For a change that takes none, and must not seem to obey one such as `dry_run`.
    pub fn none(call: &Call) -> Result<()> {
        Self::of(call).finish()
    }

    /// For an operation that takes one flag and nothing else.
    pub fn only_flag(call: &Call, name: &str, default: bool) -> Result<bool> {
        let mut query = Self::of(call);
        let flag = query.flag(name, default)?;
        query.finish().map(|()| flag)
    }
}

/// Svix answers a value of the wrong type with a 400, and one that breaks a rule with a 422.
pub fn unreadable(name: &str, problem: impl Display) -> Error {
    Error::refused(400, "generic_error", format!("{name}: {problem}"))
}

pub fn invalid(name: &str, problem: impl Display) -> Error {
    Error::invalid(format!("query.{name}"), problem)
}

/// With `?dry_run=true`, which Svix does not have, the call's writes are held back and never made.
pub async fn take_dry_run(call: &mut Call) -> Result<bool> {
    let is_dry = Query::only_flag(call, "dry_run", false)?;
    if is_dry {
        call.app = Staged::begin(&call.app).await?.app;
    }
    Ok(is_dry)
}
