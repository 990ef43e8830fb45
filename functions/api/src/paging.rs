//! The form that all lists share.

use hookwell_shared::domain::check;
use hookwell_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub const PAGE_BYTES: usize = 2 << 20;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    #[param(minimum = 1, maximum = 100, default = 50)]
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub before: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct List<T> {
    pub items: Vec<T>,
    /// Pass it as `before` for the next page. `null` at the end.
    #[schema(required)]
    pub next: Option<String>,
}

impl Paging {
    pub fn limit(&self) -> Result<usize> {
        let limit = self.limit.unwrap_or(50);
        check::within("limit", limit, 1..=100).map(|()| limit)
    }

    pub fn cursor<C>(&self, parse: impl FnOnce(&str) -> Option<C>) -> Result<Option<C>> {
        self.before.as_deref().map(|before| parse(before).ok_or_else(Error::bad_cursor)).transpose()
    }

    /// With a lower limit if so many of these would not fit in Lambda's answer.
    pub fn within_bytes(self, items: &[impl Serialize]) -> Result<Self> {
        let (limit, mut bytes) = (self.limit()?, 0);
        let too_many = items.iter().take(limit).position(|item| {
            bytes += serde_json::to_vec(item).map_or(0, |json| json.len());
            bytes > PAGE_BYTES
        });
        Ok(Self { limit: Some(too_many.unwrap_or(limit).max(1)), ..self })
    }

    /// Cuts what is left of a short list down to a page, and returns the cursor of the next.
    pub fn cut<T>(&self, rest: &mut Vec<T>, cursor_of: impl Fn(&T) -> String) -> Result<Option<String>> {
        let limit = self.limit()?;
        let next = (rest.len() > limit).then(|| cursor_of(&rest[limit - 1]));
        rest.truncate(limit);
        Ok(next)
    }
}
