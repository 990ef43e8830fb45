//! Tenants' tokens, keys for all tenants, and portal links.

use axum::http::StatusCode;
use hookwell_shared::actions::tokens::{self as actions, Terms};
use hookwell_shared::domain::check;
use hookwell_shared::domain::credential::{Scope, Token};
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::store::{Reader, tokens};
use hookwell_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{NoContent, Reply, created, ok};
use crate::call::Call;
use crate::paging::{List, Paging};

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewToken {
    #[schema(min_items = 1)]
    scopes: Vec<Scope>,
    /// It sees the events that have this among their `recipients`.
    subject: Option<String>,
    #[schema(minimum = 1)]
    expires_in_seconds: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewKey {
    name: String,
    #[schema(min_items = 1)]
    scopes: Vec<Scope>,
    #[schema(minimum = 1)]
    expires_in_seconds: Option<u64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewPortalLink {
    /// An hour if left out.
    #[schema(minimum = 1, maximum = 604_800)]
    expires_in_seconds: Option<u64>,
    read_only: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Token)]
pub struct TokenView {
    id: String,
    /// Only in the answer that made it.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
    scopes: Vec<Scope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    read_only: bool,
    #[schema(format = DateTime)]
    created_at: String,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

impl TokenView {
    fn of(stored: Token, token: Option<String>) -> Self {
        let Token { id, scopes, name, subject, read_only, created_at, expires_at, .. } = stored;
        let (created_at, expires_at) = (created_at.to_string(), expires_at.map(|time| time.to_string()));
        Self { id, token, scopes, name, subject, read_only, created_at, expires_at }
    }
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PortalLink {
    url: String,
    /// Of its token, for revoking it.
    id: String,
    #[schema(format = DateTime)]
    expires_at: Option<String>,
}

/// The token is of the tenant in the path, or else a key for all.
async fn mint(call: &Call, terms: Terms) -> Result<TokenView> {
    let (token, text) = actions::mint(&call.app, call.actor(), terms).await?;
    Ok(TokenView::of(token, Some(text)))
}

async fn list(call: &Call, owner: Option<Generation>) -> Reply<List<TokenView>> {
    let paging: Paging = call.query()?;
    let (found, next) = match (owner, paging.limit()?) {
        (Some(owner), limit) => tokens::list(&call.app, owner, paging.before.as_deref(), limit).await?,
        (None, _) => (Vec::new(), None),
    };
    ok(List { items: found.into_iter().map(|token| TokenView::of(token, None)).collect(), next })
}

async fn revoke(call: &Call, owner: Option<Generation>) -> NoContent {
    let missing = || Error::not_found("token or key with this id");
    let owner = owner.filter(|_| Token::is_id(call.param("id"))).ok_or_else(missing)?;
    let token = tokens::get(&mut Reader::fresh(), &call.app, owner, call.param("id")).await?;
    tokens::revoke(&call.app, &token.ok_or_else(missing)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// An unused tenant has no tokens, and must not be taken for the owner of the keys.
fn used_tenant(call: &Call) -> Option<Generation> {
    Some(call.generation()).filter(|generation| *generation != Generation::NONE)
}

/// Makes a token for one tenant. It is shown once, and stored hashed.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/tokens", tag = "credentials", request_body = NewToken,
    responses((status = 201, description = "Created", body = TokenView)))]
pub async fn create_token(call: Call) -> Reply<TokenView> {
    let NewToken { scopes, subject, expires_in_seconds: lifetime_seconds } = call.json()?;
    created(true, mint(&call, Terms { scopes, subject, lifetime_seconds, ..Terms::default() }).await?)
}

/// Lists a tenant's tokens and portal links.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/tokens", tag = "credentials", params(Paging),
    responses((status = 200, description = "A page", body = List<TokenView>)))]
pub async fn list_tokens(call: Call) -> Reply<List<TokenView>> {
    list(&call, used_tenant(&call)).await
}

/// Revokes a token at once, and ends its streams.
#[utoipa::path(delete, path = "/v1/tenants/{tenant}/tokens/{id}", tag = "credentials",
    responses((status = 204, description = "Revoked")))]
pub async fn revoke_token(call: Call) -> NoContent {
    revoke(&call, used_tenant(&call)).await
}

/// Makes a key for all tenants. It is shown once, and stored hashed.
#[utoipa::path(post, path = "/v1/keys", tag = "credentials", request_body = NewKey,
    responses((status = 201, description = "Created", body = TokenView)))]
pub async fn create_key(call: Call) -> Reply<TokenView> {
    let NewKey { name, scopes, expires_in_seconds: lifetime_seconds } = call.json()?;
    check::label("name", &name, 1..=256)?;
    created(
        true,
        mint(&call, Terms { scopes, name: Some(name), lifetime_seconds, ..Terms::default() }).await?,
    )
}

/// Lists the keys.
#[utoipa::path(get, path = "/v1/keys", tag = "credentials", params(Paging),
    responses((status = 200, description = "A page", body = List<TokenView>)))]
pub async fn list_keys(call: Call) -> Reply<List<TokenView>> {
    list(&call, Some(Generation::NONE)).await
}

/// Revokes a key at once, and ends its streams.
#[utoipa::path(delete, path = "/v1/keys/{id}", tag = "credentials", responses((status = 204, description = "Revoked")))]
pub async fn revoke_key(call: Call) -> NoContent {
    revoke(&call, Some(Generation::NONE)).await
}

/// Makes a link that opens the tenant's portal with a short-lived `admin` token.
#[utoipa::path(post, path = "/v1/tenants/{tenant}/portal-links", tag = "credentials", request_body = Option<NewPortalLink>,
    responses((status = 201, description = "Created", body = PortalLink)))]
pub async fn create_portal_link(call: Call) -> Reply<PortalLink> {
    let NewPortalLink { expires_in_seconds, read_only } = call.json()?;
    let terms = Terms::of_portal_link(expires_in_seconds, read_only.unwrap_or(false))?;
    let TokenView { id, token, expires_at, .. } = mint(&call, terms).await?;
    created(true, PortalLink { url: call.portal_url(&token.unwrap_or_default()), id, expires_at })
}
