//! The routes that start a job to send what is owed.

use hookwell_shared::actions::recover::{self, Selection};
use hookwell_shared::domain::job;
use hookwell_shared::domain::pattern::Pattern;
use hookwell_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Reply;
use super::jobs::{Started, started};
use crate::call::Call;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RecoverRequest {
    /// Not included. Without it, events that were never sent are left alone.
    #[schema(value_type = Option<Bound>)]
    since: Option<Value>,
    /// Included. Default: the newest event.
    #[schema(value_type = Option<Bound>)]
    until: Option<Value>,
    /// Only the events that match one of these patterns.
    #[schema(value_type = Option<Vec<String>>, max_items = 200)]
    events: Option<Vec<Pattern>>,
    /// Count them and send nothing.
    dry_run: Option<bool>,
}

/// A `seq` or a time.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
enum Bound {
    Seq(u64),
    #[schema(value_type = String, format = DateTime)]
    Time(hookwell_shared::time::Timestamp),
}

impl Bound {
    fn read(field: &str, value: Option<Value>) -> Result<Option<job::Bound>> {
        let Some(value) = value else { return Ok(None) };
        let seq = value.as_u64().or_else(|| value.as_str()?.trim().parse().ok());
        match seq.map(Self::Seq).or_else(|| value.as_str()?.parse().ok().map(Self::Time)) {
            Some(Self::Seq(seq)) => Ok(Some(job::Bound::Seq(seq))),
            Some(Self::Time(time)) => Ok(Some(job::Bound::Time(time))),
            None => Err(Error::invalid(field, "use a `seq`, or a time like 2027-01-31T09:00:00Z")),
        }
    }
}

/// Sends now what waits for a retry, what failed and, with `since`, what was never sent. Safe to call twice.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/webhooks/{id}/recover", tag = "webhooks",
    request_body = Option<RecoverRequest>, responses((status = 202, description = "Started", body = Started)))]
pub async fn recover(call: Call) -> Reply<Started> {
    let RecoverRequest { since, until, events, dry_run } = call.json()?;
    let (since, until) = (Bound::read("since", since)?, Bound::read("until", until)?);
    let selection = Selection { since, until, events, dry_run: dry_run.unwrap_or(false) };
    started(recover::recover(&call.app, call.actor(), call.param("id"), selection).await?)
}

/// Ends a pause, a disabling or `active: false`, and sends all that the webhook is owed.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/webhooks/{id}/resume", tag = "webhooks",
    responses((status = 202, description = "Started", body = Started)))]
pub async fn resume(call: Call) -> Reply<Started> {
    call.no_fields()?;
    started(recover::resume(&call.app, call.actor(), call.param("id")).await?)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RepairRequest {
    #[schema(format = DateTime)]
    since: String,
}

/// Sets going again all that a lost stream, a purged queue or a restored backup has left undone.
#[utoipa::path(post, path = "/v1/repair", tag = "jobs", request_body = RepairRequest,
    responses((status = 202, description = "Started", body = Started)))]
pub async fn repair(call: Call) -> Reply<Started> {
    let since =
        call.json::<RepairRequest>()?.since.parse().map_err(|problem| Error::invalid("since", problem))?;
    started(recover::repair(&call.app, call.actor(), since).await?)
}
