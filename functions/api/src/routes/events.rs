//! Reading the log, and erasing from it.

use axum::http::StatusCode;
use hookwell_shared::domain::event::{self, Entry};
use hookwell_shared::domain::{check, ids};
use hookwell_shared::store::log::{self, Logged, Page};
use hookwell_shared::store::{answers, table};
use hookwell_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{NoContent, Reply, ok};
use crate::call::Call;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Poll {
    /// The `next` of the page before.
    #[param(default = 0)]
    since: Option<u64>,
    #[param(minimum = 1, maximum = 1000, default = 50)]
    limit: Option<usize>,
    event_id: Option<String>,
    tag: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Events {
    events: Vec<Entry>,
    /// Pass it as `since` to go on.
    next: u64,
    more: bool,
    latest: u64,
    /// Events after `since` have expired.
    truncated: bool,
}

/// Reads the log, oldest first. A page also ends at 2 MiB.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/events", tag = "events", params(Poll),
    responses((status = 200, description = "A page", body = Events)))]
pub async fn poll_events(call: Call) -> Reply<Events> {
    let Poll { since, limit, event_id, tag } = call.query()?;
    let (app, tenant) = (&*call.app, call.tenant.reference());
    let (since, limit) = (since.unwrap_or(0), limit.unwrap_or(50));
    check::within("limit", limit, 1..=1000)?;
    check::within("since", since, 0..=ids::MAX_SEQ)?;
    let page = match (event_id, tag) {
        (None, None) => log::read(app, &call.tenant, since, limit).await?,
        (None, Some(tag)) => {
            event::check_label("tag", &tag)?;
            log::read_tagged(app, &call.tenant, &tag, since, limit).await?
        }
        (Some(id), tag) => by_id(&call, &id, tag, since).await?,
    };
    let (more, Page { events, next, latest, truncated, .. }) = (page.more(), page);
    let visible = events.into_iter().filter(|logged| call.credential.sees(&logged.event));
    let events = table::concurrently(visible.map(|logged| logged.into_entry(app, &tenant)).collect()).await?;
    ok(Events { events, next, more, latest, truncated })
}

async fn by_id(call: &Call, id: &str, tag: Option<String>, since: u64) -> Result<Page> {
    event::check_id(id)?;
    let found = log::by_id(&call.app, call.generation(), id).await?;
    let latest = log::latest(&call.app, call.generation()).await?;
    let mut page = Page::starting(latest.max(since), latest);
    let is_wanted =
        |logged: &Logged| logged.event.seq > since && tag.is_none_or(|tag| logged.event.tags.contains(&tag));
    page.events.extend(found.filter(is_wanted));
    Ok(page)
}

/// Gets one event.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/events/{seq}", tag = "events",
    responses((status = 200, description = "The event", body = Entry)))]
pub async fn get_event(call: Call) -> Reply<Entry> {
    ok(find(&call).await?.into_entry(&call.app, &call.tenant.reference()).await?)
}

/// Erases an event's payload and its deliveries' response bodies. Its unfinished deliveries fail.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/events/{seq}/data", tag = "events",
    responses((status = 204, description = "Erased")))]
pub async fn erase_event_data(call: Call) -> NoContent {
    let seq = find(&call).await?.event.seq;
    log::erase(&call.app, &call.tenant.reference(), seq).await?;
    answers::erase_about(&call.app, call.generation(), seq).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn find(call: &Call) -> Result<Logged> {
    let seq = call.param("seq").parse().map_err(|_| Error::invalid("seq", "use a whole number"))?;
    let found = log::get(&call.app, call.generation(), seq).await?;
    found
        .filter(|logged| call.credential.sees(&logged.event))
        .ok_or_else(|| Error::not_found(format!("event {seq}")))
}
