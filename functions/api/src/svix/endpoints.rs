//! Endpoints, which are webhooks.

use axum::http::StatusCode;
use hookwell_shared::actions::webhooks::{self as actions, Mode};
use hookwell_shared::domain::check;
use hookwell_shared::domain::metadata::Metadata;
use hookwell_shared::domain::pattern::{MAX_PATTERNS, Pattern, canonical};
use hookwell_shared::domain::svix::{self, ENDPOINT, EndpointEdit};
use hookwell_shared::domain::webhook::{Webhook, WebhookFields};
use hookwell_shared::json::present;
use hookwell_shared::store::{Reader, aliases, catalog, webhooks};
use hookwell_shared::{Error, Result};
use indexmap::{IndexMap, IndexSet};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::applications::{self, either_rate};
use super::endpoint_secrets::with_prefix;
use super::paging::{List, Walk};
use super::query::{self, Query};
use crate::call::Call;
use crate::routes::{NoContent, Reply, created, ok};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Fields {
    #[serde(deserialize_with = "present")]
    url: Option<String>,
    description: Option<String>,
    disabled: Option<bool>,
    #[serde(deserialize_with = "present")]
    uid: Option<Option<String>>,
    #[serde(deserialize_with = "present")]
    event_types: Option<Option<Vec<Pattern>>>,
    /// The older name of `eventTypes`.
    #[serde(deserialize_with = "present")]
    filter_types: Option<Option<Vec<Pattern>>>,
    #[serde(deserialize_with = "present")]
    channels: Option<Option<Vec<String>>>,
    #[serde(deserialize_with = "present")]
    throttle_rate: Option<Option<u32>>,
    /// The older name of `throttleRate`.
    #[serde(deserialize_with = "present")]
    rate_limit: Option<Option<u32>>,
    metadata: Option<Metadata>,
    version: Option<u16>,
    secret: Option<String>,
    headers: Option<IndexMap<String, String>>,
    /// An endpoint can be sent back as it was read.
    id: IgnoredAny,
    created_at: IgnoredAny,
    updated_at: IgnoredAny,
}

impl Fields {
    /// With `replace`, Svix's fields that are left out go back to their defaults. Its secret, its headers and
    /// the settings that only Hookwell has stay as they are.
    fn translate(self, replace: bool) -> Result<WebhookFields> {
        fn or_default<T>(given: Option<Option<T>>, replace: bool) -> Option<Option<T>> {
            given.or(replace.then_some(None))
        }
        let events =
            self.event_types.clone().filter(Option::is_some).or(self.filter_types).or(self.event_types);
        check_not_empty("eventTypes", events.as_ref().and_then(Option::as_deref))?;
        check_not_empty("channels", self.channels.as_ref().and_then(Option::as_deref))?;
        if replace && self.url.is_none() {
            return Err(Error::invalid("url", "an endpoint needs a URL"));
        }
        let description = self.description.or(replace.then(String::new));
        Ok(WebhookFields {
            url: self.url.map(Some),
            name: description.as_ref().map(|text| (!text.is_empty()).then(|| svix::as_name(text))),
            active: or_default(self.disabled.map(|disabled| Some(!disabled)), replace),
            events: or_default(events, replace),
            channels: or_default(self.channels, replace),
            rate_limit: or_default(either_rate(self.throttle_rate, self.rate_limit), replace),
            metadata: or_default(self.metadata.map(Some), replace),
            secret: self.secret.map(with_prefix),
            headers: self.headers.map(Some),
            svix: Some(EndpointEdit {
                uid: or_default(self.uid, replace),
                description,
                version: self.version,
            }),
            ..WebhookFields::default()
        })
    }
}

/// An empty list could mean all or none.
pub fn check_not_empty<T>(field: &str, list: Option<&[T]>) -> Result<()> {
    match list {
        Some([]) => Err(Error::invalid(field, "give at least one, or `null`")),
        _ => Ok(()),
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Endpoint {
    id: String,
    uid: Option<String>,
    url: String,
    description: String,
    disabled: bool,
    event_types: Option<Vec<Pattern>>,
    filter_types: Option<Vec<Pattern>>,
    channels: Option<Vec<String>>,
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
    metadata: Metadata,
    version: u16,
    created_at: String,
    updated_at: String,
}

impl From<Webhook> for Endpoint {
    fn from(webhook: Webhook) -> Self {
        let (disabled, description) = (!webhook.is_active(), webhook.svix.description(webhook.name));
        let patterns = webhook.events.unwrap_or(webhook.matching.patterns);
        let event_types = (!patterns.iter().any(|pattern| pattern.as_str() == "*")).then_some(patterns);
        Self {
            id: webhook.id,
            uid: webhook.svix.uid,
            url: webhook.url,
            description,
            disabled,
            filter_types: event_types.clone(),
            event_types,
            channels: Some(webhook.matching.channels).filter(|channels| !channels.is_empty()),
            throttle_rate: webhook.rate_limit,
            rate_limit: webhook.rate_limit,
            metadata: webhook.metadata,
            version: webhook.svix.version.unwrap_or(1),
            created_at: webhook.created_at.to_string(),
            updated_at: webhook.updated_at.to_string(),
        }
    }
}

/// The endpoint that the path names.
pub async fn find(call: &Call) -> Result<Webhook> {
    named(call, call.param("endpoint")).await
}

pub async fn named(call: &Call, id_or_uid: &str) -> Result<Webhook> {
    applications::check_exists(call)?;
    let found = aliases::webhook(&call.app, call.generation(), id_or_uid).await?;
    found.ok_or_else(|| Error::not_found("endpoint with this id or uid"))
}

/// The application's endpoints that are left for this walk, in its order. Their numbers are their cursors.
pub async fn remaining(call: &Call, walk: &Walk) -> Result<Vec<Webhook>> {
    applications::check_exists(call)?;
    let mut all = webhooks::list(&call.app, call.generation()).await?;
    walk.arrange(&mut all, walk.past(|past| past.parse().ok())?, |webhook| webhook.number);
    Ok(all)
}

pub async fn list(call: Call) -> Reply<List<Endpoint>> {
    let mut query = Query::of(&call);
    let walk = Walk::ordered(&mut query, true)?;
    query.finish()?;
    let mut page = walk.page();
    for webhook in remaining(&call, &walk).await? {
        page.push(webhook.number.to_string(), webhook.into(), 0);
    }
    ok(page.into_list())
}

pub async fn get(call: Call) -> Reply<Endpoint> {
    ok(find(&call).await?.into())
}

pub async fn create(call: Call) -> Reply<Endpoint> {
    Query::none(&call)?;
    applications::check_exists(&call)?;
    let fields = call.json::<Fields>()?.translate(true)?;
    check_types_exist(&call, &fields, None).await?;
    add(&call, None, fields).await
}

/// A new endpoint keeps the id or uid in the path, which is how an import keeps Svix's ids.
pub async fn put(mut call: Call) -> Reply<Endpoint> {
    // A dry run of an import has stored neither the application nor the event types.
    let is_dry = query::take_dry_run(&mut call).await?;
    let (mut given, named) = (call.json::<Fields>()?, call.param("endpoint"));
    let old = aliases::webhook(&call.app, call.generation(), named).await?;
    let id = old.as_ref().map(|old| old.id.as_str()).or(svix::is_id(ENDPOINT, named).then_some(named));
    if id != Some(named) {
        given.uid = Some(given.uid.flatten().or(Some(named.to_owned())));
    }
    let fields = given.translate(true)?;
    if !is_dry {
        applications::check_exists(&call)?;
        check_types_exist(&call, &fields, old.as_ref()).await?;
    }
    match &old {
        Some(old) => ok(change(&call, old, &fields).await?.into()),
        None => add(&call, id, fields).await,
    }
}

pub async fn patch(call: Call) -> Reply<Endpoint> {
    Query::none(&call)?;
    let (fields, old) = (call.json::<Fields>()?.translate(false)?, find(&call).await?);
    check_types_exist(&call, &fields, Some(&old)).await?;
    ok(change(&call, &old, &fields).await?.into())
}

pub async fn delete(call: Call) -> NoContent {
    Query::none(&call)?;
    actions::delete(&call.app, call.actor(), &find(&call).await?.id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn add(call: &Call, id: Option<&str>, fields: WebhookFields) -> Reply<Endpoint> {
    let app = &*call.app;
    let id = id.map_or_else(|| svix::new_id(ENDPOINT, app.now(), app.random().bytes()), str::to_owned);
    let fields = WebhookFields { profile: Some(Some(svix::PROFILE.to_owned())), ..fields };
    created(true, save(call, &id, &fields, Mode::Replace).await?.into())
}

pub async fn change(call: &Call, old: &Webhook, fields: &WebhookFields) -> Result<Webhook> {
    save(call, &old.id, fields, Mode::Patch).await
}

async fn save(call: &Call, id: &str, fields: &WebhookFields, mode: Mode) -> Result<Webhook> {
    Ok(actions::save(&call.app, call.actor(), id, fields, mode).await?.webhook)
}

/// Svix refuses a subscription to a type that its catalog lacks, which catches a mistyped name.
async fn check_types_exist(call: &Call, fields: &WebhookFields, old: Option<&Webhook>) -> Result<()> {
    let Some(Some(patterns)) = &fields.events else { return Ok(()) };
    check::at_most("events", patterns.len(), MAX_PATTERNS)?;
    let is_new = |pattern: &&Pattern| old.is_none_or(|old| !old.matching.patterns.contains(pattern));
    let names = patterns.iter().filter(is_new).map(Pattern::as_str).filter(|name| !name.ends_with('*'));
    let names: IndexSet<_> = names.map(canonical).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let listings = catalog::get(&mut Reader::fresh(), &call.app, &names).await?;
    let missing: Vec<_> =
        names.into_iter().zip(listings).filter(|(_, it)| it.is_none()).map(|it| it.0).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::invalid("eventTypes", format!("create these event types first: {}", missing.join(", "))))
}
