//! Access to an application's portal, which is Hookwell's own.

use axum::http::StatusCode;
use hookwell_shared::Error;
use hookwell_shared::actions::tokens::{self as actions, Terms};
use hookwell_shared::json::Object;
use hookwell_shared::store::tokens;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::applications;
use super::errors::unsupported;
use super::query::Query;
use crate::call::Call;
use crate::routes::{NoContent, Reply, ok};

/// The one capability that changes nothing.
const VIEW: &str = "ViewBase";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Request {
    application: Option<Object<applications::Fields>>,
    /// In seconds.
    expiry: Option<u64>,
    read_only: Option<bool>,
    capabilities: Option<IndexSet<String>>,
    /// They show event types that have a flag. None has one here, so all are shown.
    #[serde(rename = "featureFlags")]
    _feature_flags: Option<Vec<String>>,
    session_id: Option<String>,
}

#[derive(Serialize)]
pub struct Link {
    url: String,
    token: String,
}

pub async fn access(mut call: Call) -> Reply<Link> {
    Query::none(&call)?;
    let Request { application, expiry, read_only, capabilities, session_id, .. } = call.json()?;
    if capabilities.as_ref().is_some_and(|all| !all.iter().eq([VIEW])) {
        let problem = format!("a link can do all or only look; leave it out, or give `{VIEW}` alone");
        return Err(Error::invalid("capabilities", problem).into());
    }
    if session_id.is_some() {
        return Err(unsupported("sessionId", "sessions to expire together").into());
    }
    // A week is also Svix's default.
    let seconds = expiry.unwrap_or(actions::MAX_PORTAL_LINK_SECONDS);
    let terms = Terms::of_portal_link(Some(seconds), read_only == Some(true) || capabilities.is_some())?;
    applications::find_or_create(&mut call, application.as_ref().map(|Object(fields)| fields)).await?;
    let (_, token) = actions::mint(&call.app, call.actor(), terms).await?;
    ok(Link { url: call.portal_url(&token), token })
}

/// Revokes the caller's own token.
pub async fn logout(call: Call) -> NoContent {
    Query::none(&call)?;
    let own = call.credential.token().filter(|token| token.tenant.is_some());
    let token =
        own.ok_or_else(|| Error::refused(403, "forbidden", "only an application's token can log out"))?;
    tokens::revoke(&call.app, token).await?;
    Ok(StatusCode::NO_CONTENT)
}
