//! The catalog of event types.

use axum::extract::State;
use axum::http::StatusCode;
use hookwell_shared::Error;
use hookwell_shared::actions::catalog as actions;
use hookwell_shared::domain::credential::Credential;
use hookwell_shared::domain::event;
use hookwell_shared::schemas::openapi;
use hookwell_shared::store::catalog::{self, EventType};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};

use super::{NoContent, Reply, created, ok};
use crate::call::{Call, Gate};
use crate::paging::{List, Paging};

/// So that a catalog of any usual size comes whole.
const DEFAULT_LIMIT: usize = 1000;

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventTypeFields {
    description: Option<String>,
    /// A JSON Schema that `data` must meet, with no outside `$ref`.
    #[schema(value_type = Value, required = false)]
    schema: Option<Box<RawValue>>,
    #[schema(value_type = Value, required = false)]
    example: Option<Box<RawValue>>,
    /// It reaches polling and the stream, never webhooks.
    poll_only: Option<bool>,
    /// With `false`, `schema` only describes.
    #[schema(default = true)]
    enforce_schema: Option<bool>,
    deprecated: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = EventType)]
pub struct EventTypeView {
    event: String,
    /// `false` for a type that has only been published, which only the admin key sees.
    registered: bool,
    poll_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    enforce_schema: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deprecated: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    schema: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Value, required = false)]
    example: Option<Box<RawValue>>,
}

impl From<EventType> for EventTypeView {
    fn from(event_type: EventType) -> Self {
        let EventType { name, listed, description, schema, example, poll_only, .. } = event_type;
        let (enforce_schema, deprecated) =
            (event_type.is_advisory.then_some(false), event_type.deprecated.then_some(true));
        Self {
            event: name,
            registered: listed,
            poll_only,
            enforce_schema,
            deprecated,
            description,
            schema,
            example,
        }
    }
}

/// Lists event types by name. Without `limit`, a page holds up to 1,000 or 2 MiB.
#[utoipa::path(get, path = "/v1/events/catalog", tag = "catalog", params(Paging),
    responses((status = 200, description = "A page", body = List<EventTypeView>)))]
pub async fn list_event_types(call: Call) -> Reply<List<EventTypeView>> {
    let paging: Paging = call.query()?;
    let limit = if paging.limit.is_some() { paging.limit()? } else { DEFAULT_LIMIT };
    let with_unlisted = matches!(call.credential, Credential::AdminKey);
    let (types, next) = catalog::list(&call.app, with_unlisted, paging.before.as_deref(), limit).await?;
    ok(List { items: types.into_iter().filter(|it| !it.archived).map(Into::into).collect(), next })
}

/// Lists an event type, or replaces its listing.
#[utoipa::path(put, path = "/v1/events/catalog/{event}", tag = "catalog", request_body = Option<EventTypeFields>, responses(
    (status = 201, description = "Listed", body = EventTypeView),
    (status = 200, description = "Replaced", body = EventTypeView)))]
pub async fn put_event_type(call: Call) -> Reply<EventTypeView> {
    let name = call.param("event");
    let EventTypeFields { description, schema, example, poll_only, enforce_schema, deprecated } =
        call.json()?;
    let listed = EventType {
        name: name.to_owned(),
        description,
        schema,
        example,
        poll_only: poll_only.unwrap_or(false),
        is_advisory: enforce_schema == Some(false),
        deprecated: deprecated.unwrap_or(false),
        ..EventType::default()
    };
    let (listed, is_new) = actions::save(&call.app, call.actor(), name, |_| Ok(listed.clone())).await?;
    created(is_new, listed.into())
}

/// Takes an event type out of the catalog. It can still be published.
#[utoipa::path(delete, path = "/v1/events/catalog/{event}", tag = "catalog",
    responses((status = 204, description = "Removed")))]
pub async fn delete_event_type(call: Call) -> NoContent {
    event::check_name(call.param("event"))?;
    if !catalog::delete(&call.app, call.param("event")).await? {
        return Err(Error::not_found("event type of this name in the catalog").into());
    }
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ImportOptions {
    /// Check the document and store nothing.
    dry_run: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImportedTypes {
    created: Vec<String>,
    replaced: Vec<String>,
    /// Their examples break their own schemas, so they are listed without one.
    invalid_examples: Vec<String>,
}

/// Lists the `webhooks` or `x-webhooks` of an OpenAPI 3.0 or 3.1 document, in JSON or YAML.
#[utoipa::path(post, path = "/v1/events/catalog/import", tag = "catalog", params(ImportOptions), request_body = Object,
    responses((status = 200, description = "Listed", body = ImportedTypes)))]
pub async fn import_event_types(State(gate): State<Gate>, call: Call) -> Reply<ImportedTypes> {
    let dry_run = call.query::<ImportOptions>()?.dry_run.unwrap_or(false);
    // These writes are too many to hold back for an `Idempotency-Key`, and safe to repeat.
    let imported = actions::import(&gate.app, call.actor(), &openapi::parse(&call.body)?, dry_run).await?;
    let actions::Imported { created, replaced, invalid_examples } = imported;
    ok(ImportedTypes { created, replaced, invalid_examples })
}
