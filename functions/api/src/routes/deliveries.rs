//! Listing, reading and cancelling deliveries.

use hookwell_shared::actions::resend;
use hookwell_shared::domain::delivery::{Delivery, Status};
use hookwell_shared::domain::event::{self, Entry};
use hookwell_shared::domain::ids::{DeliveryKey, WebhookRef};
use hookwell_shared::store::{Stored, deliveries, listing, log};
use hookwell_shared::{Error, Result};
use serde::Deserialize;
use utoipa::IntoParams;

use super::delivery_view::DeliveryView;
use super::{Reply, ok};
use crate::call::Call;
use crate::paging::{List, Paging};

/// The delivery that the path names.
async fn find(call: &Call) -> Result<Stored<Delivery>> {
    resend::find(&call.app, call.actor(), call.param("id")).await
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Selection {
    #[param(inline)]
    status: Option<Status>,
    webhook_id: Option<String>,
    event_id: Option<String>,
    /// `false` leaves out the failures that have a `resolvedBy`, and `true` all else.
    resolved: Option<bool>,
    #[param(minimum = 1, maximum = 100, default = 50)]
    limit: Option<usize>,
    /// The `next` of the page before. A filtered page can be short and still have one.
    before: Option<String>,
}

/// Lists a tenant's deliveries, those of deleted webhooks too.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/deliveries", tag = "deliveries", params(Selection),
    responses((status = 200, description = "A page", body = List<DeliveryView>)))]
pub async fn list_deliveries(call: Call) -> Reply<List<DeliveryView>> {
    list(&call, None).await
}

/// Lists one webhook's deliveries.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/webhooks/{id}/deliveries", tag = "deliveries", params(Selection),
    responses((status = 200, description = "A page", body = List<DeliveryView>)))]
pub async fn list_webhook_deliveries(call: Call) -> Reply<List<DeliveryView>> {
    list(&call, Some(super::webhooks::find(&call).await?.reference())).await
}

/// Of one webhook, or else of the whole tenant.
async fn list(call: &Call, webhook: Option<WebhookRef>) -> Reply<List<DeliveryView>> {
    let Selection { status, webhook_id, event_id, resolved, limit, before } = call.query()?;
    let (app, generation, paging) = (&*call.app, call.generation(), Paging { limit, before });
    let before = paging.cursor(|cursor| DeliveryKey::from_id(generation, cursor))?;
    let cursor_of = |key: DeliveryKey| key.id(generation).to_string();
    let is_chosen = |id: &str| webhook_id.as_ref().is_none_or(|chosen| chosen == id);
    let numbers = webhook.map(|webhook| Vec::from_iter(is_chosen(&webhook.id).then_some(webhook.number)));

    let (found, next) = if let Some(id) = event_id {
        event::check_id(&id)?;
        let mut rest = match (log::by_id(app, generation, &id).await?, numbers) {
            (Some(logged), Some(numbers)) => {
                deliveries::of_event(app, generation, &logged.event, numbers).await?
            }
            (Some(logged), None) => {
                listing::of_event(app, generation, &logged.event, webhook_id.as_deref()).await?
            }
            (None, _) => Vec::new(),
        };
        rest.retain(|delivery| before.is_none_or(|before| delivery.key < before));
        rest.retain(|delivery| status.is_none_or(|status| status == delivery.status));
        let next = paging.cut(&mut rest, |delivery| cursor_of(delivery.key))?;
        (rest, next)
    } else {
        let limit = paging.limit()?;
        let page = match numbers {
            Some(numbers) => listing::page(app, generation, &numbers, status, before, limit).await?,
            None => {
                listing::tenant_page(app, generation, webhook_id.as_deref(), status, before, limit).await?
            }
        };
        (page.deliveries, page.next.map(cursor_of))
    };
    let found: Vec<_> = found.iter().map(|delivery| &delivery.value).collect();
    let mut items = DeliveryView::summaries(call, &found).await?;
    items.retain(|item| resolved.is_none_or(|resolved| resolved == item.resolved_by.is_some()));
    ok(List { items, next })
}

/// Gets a delivery with its attempts.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/deliveries/{id}", tag = "deliveries",
    responses((status = 200, description = "The delivery", body = DeliveryView)))]
pub async fn get_delivery(call: Call) -> Reply<DeliveryView> {
    ok(DeliveryView::full(&call, &find(&call).await?.value).await?)
}

/// Gets the event that a delivery carries, a test's too.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/deliveries/{id}/event", tag = "deliveries",
    responses((status = 200, description = "The event", body = Entry)))]
pub async fn get_delivery_event(call: Call) -> Reply<Entry> {
    let logged = log::referred_to(&call.app, call.generation(), &find(&call).await?.event).await?;
    let logged =
        logged.ok_or_else(|| Error::not_found("event for this delivery any more; it has expired"))?;
    ok(logged.into_entry(&call.app, &call.tenant.reference()).await?)
}

/// Fails a pending delivery. One whose request is under way stays pending, and fails unless that succeeds.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/deliveries/{id}/cancel", tag = "deliveries",
    responses((status = 200, description = "Cancelled", body = DeliveryView)))]
pub async fn cancel_delivery(call: Call) -> Reply<DeliveryView> {
    call.no_fields()?;
    let delivery = resend::cancel(&call.app, call.actor(), call.param("id")).await?;
    ok(DeliveryView::full(&call, &delivery).await?)
}
