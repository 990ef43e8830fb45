//! Tenants' tokens, keys for all tenants, and portal links.

use std::time::Duration;

use axum::http::{StatusCode, header};
use hookwell_shared::domain::credential::{Scope, Token};
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::{check, event};
use hookwell_shared::store::{Reader, tokens};
use hookwell_shared::{Error, Result};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{NoContent, Reply, created, ok};
use crate::call::Call;
use crate::paging::{List, Paging};

const MAX_LIFETIME_SECONDS: u64 = 3650 * 86_400;
const PORTAL_LINK_SECONDS: u64 = 3600;
const MAX_PORTAL_LINK_SECONDS: u64 = 7 * 86_400;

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

/// What a new token may do.
#[derive(Default)]
struct Terms {
    scopes: Vec<Scope>,
    name: Option<String>,
    subject: Option<String>,
    read_only: bool,
    lifetime_seconds: Option<u64>,
}

/// The token is of the tenant in the path, or else a key for all.
async fn mint(call: &mut Call, terms: Terms) -> Result<TokenView> {
    let Terms { mut scopes, name, subject, read_only, lifetime_seconds } = terms;
    scopes.sort();
    scopes.dedup();
    if scopes.is_empty() {
        return Err(Error::invalid("scopes", "give one or more of publish, read and admin"));
    }
    subject.as_deref().map(|subject| event::check_label("subject", subject)).transpose()?;
    check::within("expiresInSeconds", lifetime_seconds.unwrap_or(1), 1..=MAX_LIFETIME_SECONDS)?;

    let mut tenant = None;
    if !call.param("tenant").is_empty() {
        call.open_tenant().await?;
        tenant = Some(call.tenant.reference());
    }
    let now = call.app.now();
    let (token, text) = Token::mint(tenant, now, call.app.random().bytes());
    let expires_at = lifetime_seconds.map(|seconds| now + Duration::from_secs(seconds));
    let token = Token { scopes, name, subject, read_only, expires_at, ..token };
    tokens::create(&call.app, &token).await?;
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
pub async fn create_token(mut call: Call) -> Reply<TokenView> {
    let NewToken { scopes, subject, expires_in_seconds: lifetime_seconds } = call.json()?;
    created(true, mint(&mut call, Terms { scopes, subject, lifetime_seconds, ..Terms::default() }).await?)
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
pub async fn create_key(mut call: Call) -> Reply<TokenView> {
    let NewKey { name, scopes, expires_in_seconds: lifetime_seconds } = call.json()?;
    check::label("name", &name, 1..=256)?;
    created(
        true,
        mint(&mut call, Terms { scopes, name: Some(name), lifetime_seconds, ..Terms::default() }).await?,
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
pub async fn create_portal_link(mut call: Call) -> Reply<PortalLink> {
    let NewPortalLink { expires_in_seconds, read_only } = call.json()?;
    let seconds = expires_in_seconds.unwrap_or(PORTAL_LINK_SECONDS);
    check::within("expiresInSeconds", seconds, 1..=MAX_PORTAL_LINK_SECONDS)?;
    let terms = Terms {
        scopes: vec![Scope::Admin],
        name: Some("portal link".to_owned()),
        subject: None,
        read_only: read_only.unwrap_or(false),
        lifetime_seconds: Some(seconds),
    };
    let TokenView { id, token, expires_at, .. } = mint(&mut call, terms).await?;
    // A fragment reaches no server's log and no `Referer`.
    let url = format!("{}/portal#token={}", base_url(&call), token.unwrap_or_default());
    created(true, PortalLink { url, id, expires_at })
}

fn base_url(call: &Call) -> String {
    if let Some(url) = &call.app.settings.public_url {
        return url.trim_end_matches('/').to_owned();
    }
    let (uri, headers) = (&call.parts.uri, &call.parts.headers);
    let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let scheme = uri.scheme_str().or(text("x-forwarded-proto")).unwrap_or("http");
    let host = text(header::HOST.as_str()).or(uri.authority().map(|authority| authority.as_str()));
    format!("{scheme}://{}", host.unwrap_or("localhost"))
}
