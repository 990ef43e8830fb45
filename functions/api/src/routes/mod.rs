//! Every route, with who may call it. The router and the OpenAPI document are both made from this table.

mod catalog;
mod deliveries;
mod delivery_view;
mod events;
mod holds;
mod inbound;
mod jobs;
mod profiles;
mod publish;
mod receivers;
mod recover;
mod resend;
mod service;
mod tenants;
mod tokens;
mod webhook_view;
mod webhooks;

use axum::Json;
use axum::http::StatusCode;
use hookwell_shared::domain::credential::Access::{self, *};
use utoipa_axum::router::UtoipaMethodRouter;
use utoipa_axum::routes;

use crate::Problem;
use crate::call::Gate;

pub fn table() -> Vec<(Access, UtoipaMethodRouter<Gate>)> {
    vec![
        (Public, routes!(service::health)),
        (Public, routes!(service::get_openapi)),
        (AnyCredential, routes!(service::get_me)),
        (Catalog, routes!(catalog::list_event_types)),
        (Publish, routes!(publish::publish_event)),
        (Publish, routes!(publish::publish_batch)),
        (Publish, routes!(inbound::publish_across_tenants)),
        (Read, routes!(events::poll_events)),
        (Read, routes!(events::get_event)),
        (Admin, routes!(webhooks::list_webhooks, webhooks::create_webhook)),
        (
            Admin,
            routes!(
                webhooks::get_webhook,
                webhooks::put_webhook,
                webhooks::patch_webhook,
                webhooks::delete_webhook
            ),
        ),
        (Admin, routes!(webhooks::rotate_secret)),
        (Admin, routes!(profiles::get_webhook_profile)),
        (Admin, routes!(receivers::preview_body)),
        (Admin, routes!(receivers::get_aws_policies)),
        (Admin, routes!(resend::test_webhook)),
        (Admin, routes!(recover::recover)),
        (Admin, routes!(recover::resume)),
        (Admin, routes!(jobs::get_tenant_job)),
        (Admin, routes!(resend::redeliver)),
        (Admin, routes!(deliveries::list_deliveries)),
        (Admin, routes!(deliveries::list_webhook_deliveries)),
        (Admin, routes!(deliveries::get_delivery)),
        (Admin, routes!(deliveries::get_delivery_event)),
        (Admin, routes!(deliveries::cancel_delivery)),
        (AdminKey, routes!(events::erase_event_data)),
        (AdminKey, routes!(catalog::put_event_type, catalog::delete_event_type)),
        (AdminKey, routes!(catalog::import_event_types)),
        (AdminKey, routes!(profiles::list_profiles)),
        (AdminKey, routes!(profiles::get_profile, profiles::put_profile)),
        (AdminKey, routes!(tokens::list_tokens, tokens::create_token)),
        (AdminKey, routes!(tokens::revoke_token)),
        (AdminKey, routes!(tokens::list_keys, tokens::create_key)),
        (AdminKey, routes!(tokens::revoke_key)),
        (AdminKey, routes!(tokens::create_portal_link)),
        (AdminKey, routes!(tenants::list_tenants)),
        (AdminKey, routes!(tenants::get_tenant, tenants::put_tenant, tenants::erase_tenant)),
        (AdminKey, routes!(recover::repair)),
        (AdminKey, routes!(jobs::list_failed_jobs)),
        (AdminKey, routes!(jobs::get_job)),
    ]
}

pub type Reply<T> = Result<(StatusCode, Json<T>), Problem>;
pub type NoContent = Result<StatusCode, Problem>;

pub fn ok<T>(body: T) -> Reply<T> {
    Ok((StatusCode::OK, Json(body)))
}

pub fn accepted<T>(body: T) -> Reply<T> {
    Ok((StatusCode::ACCEPTED, Json(body)))
}

pub fn created<T>(is_new: bool, body: T) -> Reply<T> {
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(body)))
}
