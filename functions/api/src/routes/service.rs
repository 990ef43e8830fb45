//! Routes about the service itself.

use std::sync::LazyLock;

use hookwell_shared::domain::credential::Scope;
use hookwell_shared::store::profiles;
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Reply, ok};
use crate::call::Call;

/// Answers once the server is ready.
#[utoipa::path(get, path = "/healthz", tag = "service", responses((status = 200, description = "Ready", body = Object)))]
pub async fn health() -> Reply<Value> {
    ok(json!({ "status": "ok" }))
}

/// This document.
#[utoipa::path(get, path = "/v1/openapi.json", tag = "service",
    responses((status = 200, description = "OpenAPI 3.1", body = Object)))]
pub async fn get_openapi() -> Reply<&'static Value> {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(crate::openapi);
    ok(&DOCUMENT)
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Me {
    /// `admin`, `key` or `token`.
    kind: &'static str,
    scopes: Vec<Scope>,
    read_only: bool,
    /// Whether this server sends to queues, topics and buses in AWS.
    aws_destinations: bool,
    /// The built-in profiles for chat services, less any whose name an older custom profile has.
    chat_profiles: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// Describes the caller's own credential.
#[utoipa::path(get, path = "/v1/me", tag = "service", responses((status = 200, description = "The credential", body = Me)))]
pub async fn get_me(call: Call) -> Reply<Me> {
    let token = call.credential.token();
    let tenant = token.and_then(|token| Some(token.tenant.clone()?.id));
    ok(Me {
        kind: token.map_or("admin", |_| if tenant.is_some() { "token" } else { "key" }),
        scopes: [Scope::Publish, Scope::Read, Scope::Admin]
            .into_iter()
            .filter(|scope| call.credential.has(*scope))
            .collect(),
        read_only: token.is_some_and(|token| token.read_only),
        aws_destinations: call.app.ports.customer_aws.is_some(),
        chat_profiles: profiles::for_chat(&call.app).await?,
        tenant,
        tenant_name: call.tenant.name.clone(),
        subject: token.and_then(|token| token.subject.clone()),
        expires_at: token.and_then(|token| Some(token.expires_at?.to_string())),
    })
}
