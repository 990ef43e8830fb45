//! Creating, reading, changing and deleting webhooks.

use axum::http::StatusCode;
use hookwell_shared::Result;
use hookwell_shared::actions::webhooks::{self as actions, Mode, Saved};
use hookwell_shared::domain::webhook::{Webhook, WebhookFields};
use hookwell_shared::store::{Stored, table, webhooks};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::webhook_view::WebhookView;
use super::{NoContent, Reply, created, ok};
use crate::call::Call;
use crate::paging::{List, Paging};

/// The webhook that the path names.
pub async fn find(call: &Call) -> Result<Stored<Webhook>> {
    actions::find(&call.app, call.actor(), call.param("id")).await
}

/// Lists a tenant's webhooks.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/webhooks", tag = "webhooks", params(Paging),
    responses((status = 200, description = "A page", body = List<WebhookView>)))]
pub async fn list_webhooks(call: Call) -> Reply<List<WebhookView>> {
    let paging: Paging = call.query()?;
    let before = paging.cursor(|cursor| cursor.parse().ok())?.unwrap_or(u32::MAX);
    let mut rest = webhooks::list(&call.app, call.generation()).await?;
    rest.retain(|webhook| webhook.number < before);
    let paging = paging.within_bytes(&rest)?;
    let next = paging.cut(&mut rest, |webhook| webhook.number.to_string())?;
    let views = rest.into_iter().map(|webhook| WebhookView::of(&call.app, call.generation(), webhook));
    ok(List { items: table::concurrently(views.collect()).await?, next })
}

/// Gets a webhook.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/webhooks/{id}", tag = "webhooks",
    responses((status = 200, description = "The webhook", body = WebhookView)))]
pub async fn get_webhook(call: Call) -> Reply<WebhookView> {
    ok(WebhookView::of(&call.app, call.generation(), find(&call).await?.value).await?)
}

/// Creates a webhook. A generated secret is in this answer and never again.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/webhooks", tag = "webhooks", request_body = WebhookFields,
    responses((status = 201, description = "Created", body = WebhookView)))]
pub async fn create_webhook(call: Call) -> Reply<WebhookView> {
    save(&call, &actions::new_id(&call.app), Mode::Replace).await
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PutOptions {
    /// Check the fields and store nothing.
    dry_run: Option<bool>,
}

/// Creates or replaces a webhook under the caller's own id. Without `secret` it keeps the one it has.
#[utoipa::path(put, path = "/v1/tenants/{tenant}/webhooks/{id}", tag = "webhooks", params(PutOptions),
    request_body = WebhookFields, responses(
    (status = 201, description = "Created", body = WebhookView),
    (status = 200, description = "Replaced", body = WebhookView)))]
pub async fn put_webhook(call: Call) -> Reply<WebhookView> {
    let mode = if call.query::<PutOptions>()?.dry_run == Some(true) { Mode::DryRun } else { Mode::Replace };
    save(&call, call.param("id"), mode).await
}

/// Changes the fields that are given.
#[utoipa::path(patch, path = "/v1/tenants/{tenant}/webhooks/{id}", tag = "webhooks", request_body = Option<WebhookFields>,
    responses((status = 200, description = "Changed", body = WebhookView)))]
pub async fn patch_webhook(call: Call) -> Reply<WebhookView> {
    save(&call, call.param("id"), Mode::Patch).await
}

async fn save(call: &Call, id: &str, mode: Mode) -> Reply<WebhookView> {
    let Saved { generation, webhook, is_new, secret } =
        actions::save(&call.app, call.actor(), id, &call.json()?, mode).await?;
    // A read that fails now must not cost the caller a secret that is shown only once.
    let mut view = match is_new {
        true => WebhookView::of_new(&call.app, webhook).await?,
        false => WebhookView::of(&call.app, generation, webhook).await?,
    };
    view.secret = secret;
    created(is_new, view)
}

/// Deletes a webhook. Its unfinished deliveries fail, with no request.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/webhooks/{id}", tag = "webhooks",
    responses((status = 204, description = "Deleted")))]
pub async fn delete_webhook(call: Call) -> NoContent {
    actions::delete(&call.app, call.actor(), call.param("id")).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rotation {
    /// The new secret. Default: a generated one.
    secret: Option<String>,
    /// How long the old secret signs too, where the profile can carry two signatures.
    /// A day if left out.
    #[schema(maximum = 2_592_000)]
    grace_seconds: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotated {
    secret: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    public_key: Option<String>,
}

/// Replaces a webhook's secret with a new one.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/webhooks/{id}/rotate-secret", tag = "webhooks",
    request_body = Option<Rotation>, responses((status = 200, description = "The new secret", body = Rotated)))]
pub async fn rotate_secret(call: Call) -> Reply<Rotated> {
    let Rotation { secret, grace_seconds } = call.json()?;
    let (webhook, secret) =
        actions::rotate_secret(&call.app, call.actor(), call.param("id"), secret.as_deref(), grace_seconds)
            .await?;
    ok(Rotated { secret, public_key: webhook.public_key })
}
