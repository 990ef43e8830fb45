//! Publishing events that name their own tenants.

use axum::Json;
use hookwell_shared::actions::publish;
use hookwell_shared::domain::event::Form;
use hookwell_shared::domain::inbound::{self, EventBridgeEvent, TenantEvent};
use hookwell_shared::store::Reader;
use serde::Serialize;
use utoipa::ToSchema;

use super::publish::{Published, PublishedBatch};
use super::{Reply, accepted};
use crate::call::Call;

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the body")]
enum AnyTenantsEvent<'a> {
    Own(TenantEvent<'a>),
    FromBus(EventBridgeEvent<'a>),
}

#[derive(ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the body")]
enum AnyTenantsEvents<'a> {
    One(AnyTenantsEvent<'a>),
    Batch {
        #[schema(min_items = 1, max_items = 100)]
        events: Vec<AnyTenantsEvent<'a>>,
    },
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum PublishedOneOrBatch {
    One(Published),
    Batch(PublishedBatch),
}

/// Publishes an event or a batch, for any mix of tenants. It takes EventBridge's events as they are.
#[utoipa::path(post, path = "/v1/events", tag = "events", request_body = AnyTenantsEvents, responses(
    (status = 202, description = "Stored", body = PublishedOneOrBatch),
    (status = 200, description = "A repeat of one event's `eventId`, with the first result", body = Published)))]
pub async fn publish_across_tenants(mut call: Call) -> Reply<PublishedOneOrBatch> {
    if call.reader.has_assumed() {
        call.authorize(Reader::fresh()).await?;
    }
    let (form, mut events) = inbound::parse(&call.body, &call.app.settings.ingest_tenant_pointer)?;
    events.iter_mut().for_each(|event| event.draft.traceparent = call.traceparent());
    let tenants: Vec<_> = events.iter().map(|event| event.tenant.clone()).collect();
    let key = call.request_key()?;
    let stored = publish::across_tenants(&call.app, &call.credential, events, form, key, &call.validators);
    let published = |(stored, tenant)| Published::of(stored, Some(tenant));
    let mut events: Vec<_> = stored.await?.into_iter().zip(tenants).map(published).collect();
    match form {
        Form::Single => {
            let one = events.remove(0);
            Ok((one.status(), Json(PublishedOneOrBatch::One(one))))
        }
        Form::Batch => accepted(PublishedOneOrBatch::Batch(PublishedBatch::of(events))),
    }
}
