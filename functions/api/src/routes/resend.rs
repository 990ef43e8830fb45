//! Deliveries that a caller asks for: tests and redeliveries.

use hookwell_shared::actions::resend;
use hookwell_shared::json::present;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::delivery_view::DeliveryView;
use super::{Reply, accepted};
use crate::call::Call;

#[derive(Serialize, ToSchema)]
pub struct Queued {
    delivery: DeliveryView,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestRequest {
    /// `webhook.test` if left out.
    #[schema(pattern = "^[A-Za-z0-9_.:/ -]{1,128}$")]
    event: Option<String>,
    /// Default: the catalog's example, else `{}`. Choosing it needs the `publish` scope.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Value)]
    data: Option<Box<RawValue>>,
}

/// Makes one attempt to this webhook alone, whatever its patterns and state, outside the log.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/webhooks/{id}/test", tag = "webhooks",
    request_body = Option<TestRequest>, responses((status = 202, description = "Queued", body = Queued)))]
pub async fn test_webhook(call: Call) -> Reply<Queued> {
    let TestRequest { event, data } = call.json_with_payloads()?;
    let data = data.map(|data| data.get().to_owned().into());
    let test = resend::test(&call.app, call.actor(), call.param("id"), event, data).await?;
    accepted(Queued { delivery: DeliveryView::summary(&call, &test).await? })
}

/// Makes a pending delivery due now. Sends any other's event again, as a new delivery with a full schedule.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/deliveries/{id}/redeliver", tag = "deliveries",
    responses((status = 202, description = "Queued", body = Queued)))]
pub async fn redeliver(call: Call) -> Reply<Queued> {
    call.no_fields()?;
    let delivery = resend::redeliver(&call.app, call.actor(), call.param("id")).await?;
    accepted(Queued { delivery: DeliveryView::summary(&call, &delivery).await? })
}
