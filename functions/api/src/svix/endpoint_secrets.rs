//! An endpoint's signing secret and its headers, which Hookwell keeps as secrets too.

use axum::http::StatusCode;
use hookwell_shared::actions::{reveal, webhooks};
use hookwell_shared::domain::secret::MASK;
use hookwell_shared::domain::webhook::{Webhook, WebhookFields};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::endpoints;
use super::errors::renaming;
use super::query::Query;
use crate::call::Call;
use crate::routes::{NoContent, Reply, ok};

/// Svix names these without their values.
const SENSITIVE_HEADERS: [&str; 6] = [
    "authorization",
    "proxy-authenticate",
    "proxy-authorization",
    "www-authenticate",
    "x-api-key",
    "x-auth-token",
];

/// Svix also takes a secret's base64 alone.
pub fn with_prefix(secret: String) -> String {
    if secret.contains('_') { secret } else { format!("whsec_{}", secret.trim()) }
}

#[derive(Serialize)]
pub struct Secret {
    key: String,
}

pub async fn get(call: Call) -> Reply<Secret> {
    let webhook = endpoints::find(&call).await?;
    // Its receiver needs only the public half of a key pair.
    match webhook.public_key {
        Some(key) => ok(Secret { key }),
        None => {
            ok(Secret { key: reveal::secrets(&call.app, call.actor(), &webhook, "secret").await?.signing })
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rotation {
    key: Option<String>,
    grace_period_seconds: Option<u64>,
}

/// The open server answers with no body, but newer SDKs need the key.
pub async fn rotate(call: Call) -> Reply<Secret> {
    Query::none(&call)?;
    let Rotation { key, grace_period_seconds: grace } = call.json()?;
    let old = endpoints::find(&call).await?;
    let key = key.map(|key| if old.svix.is_readable { with_prefix(key) } else { key });
    let rotated = webhooks::rotate_secret(&call.app, call.actor(), &old.id, key.as_deref(), grace).await;
    let (webhook, secret) = rotated.map_err(renaming("secret", "key"))?;
    ok(Secret { key: webhook.public_key.unwrap_or(secret) })
}

#[derive(Serialize)]
pub struct Headers {
    headers: IndexMap<String, String>,
    sensitive: Vec<String>,
}

/// To a caller who may not read the secret, every header is sensitive.
pub async fn get_headers(call: Call) -> Reply<Headers> {
    let webhook = endpoints::find(&call).await?;
    let is_plain = |name: &String| !SENSITIVE_HEADERS.iter().any(|it| it.eq_ignore_ascii_case(name));
    let mut headers = IndexMap::new();
    if webhook.header_names.iter().any(is_plain) && reveal::refusal(call.actor(), &webhook).is_none() {
        headers = reveal::secrets(&call.app, call.actor(), &webhook, "headers").await?.headers;
        headers.retain(|name, _| is_plain(name));
    }
    let sensitive = webhook.header_names.into_iter().filter(|name| !headers.contains_key(name)).collect();
    ok(Headers { headers, sensitive })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewHeaders {
    headers: IndexMap<String, String>,
}

pub async fn put_headers(call: Call) -> NoContent {
    Query::none(&call)?;
    let NewHeaders { headers } = call.json()?;
    set_headers(&call, &endpoints::find(&call).await?, headers).await
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct HeadersPatch {
    /// `null` removes one.
    headers: IndexMap<String, Option<String>>,
    delete_headers: Option<Vec<String>>,
}

pub async fn patch_headers(call: Call) -> NoContent {
    Query::none(&call)?;
    let HeadersPatch { headers, delete_headers } = call.json()?;
    let webhook = endpoints::find(&call).await?;
    let is_untouched = |name: &&String| {
        !headers.keys().chain(delete_headers.iter().flatten()).any(|it| it.trim().eq_ignore_ascii_case(name))
    };
    // A mask keeps a header's value.
    let kept = webhook.header_names.iter().filter(is_untouched).map(|name| (name.clone(), MASK.to_owned()));
    let given = headers.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?)));
    set_headers(&call, &webhook, kept.chain(given).collect()).await
}

async fn set_headers(call: &Call, webhook: &Webhook, headers: IndexMap<String, String>) -> NoContent {
    let fields = WebhookFields { headers: Some(Some(headers)), ..WebhookFields::default() };
    endpoints::change(call, webhook, &fields).await?;
    Ok(StatusCode::NO_CONTENT)
}
