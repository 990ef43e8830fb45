//! Making tokens, keys and portal links.

use std::time::Duration;

use super::Actor;
use crate::domain::credential::{Scope, Token};
use crate::domain::ids::Generation;
use crate::domain::{check, event};
use crate::store::{tenants, tokens};
use crate::{App, Error, Result};

const MAX_LIFETIME_SECONDS: u64 = 3650 * 86_400;
const PORTAL_LINK_SECONDS: u64 = 3600;
pub const MAX_PORTAL_LINK_SECONDS: u64 = 7 * 86_400;

/// What a new token may do.
#[derive(Default)]
pub struct Terms {
    pub scopes: Vec<Scope>,
    pub name: Option<String>,
    pub subject: Option<String>,
    pub read_only: bool,
    pub lifetime_seconds: Option<u64>,
}

impl Terms {
    pub fn of_portal_link(lifetime_seconds: Option<u64>, read_only: bool) -> Result<Self> {
        let seconds = lifetime_seconds.unwrap_or(PORTAL_LINK_SECONDS);
        check::within("expiresInSeconds", seconds, 1..=MAX_PORTAL_LINK_SECONDS)?;
        Ok(Self {
            scopes: vec![Scope::Admin],
            name: Some("portal link".to_owned()),
            subject: None,
            read_only,
            lifetime_seconds: Some(seconds),
        })
    }
}

/// Returns the token and its text. It is of the actor's tenant or, if that has no id, a key for all.
pub async fn mint(app: &App, actor: Actor<'_>, terms: Terms) -> Result<(Token, String)> {
    let Terms { mut scopes, name, subject, read_only, lifetime_seconds } = terms;
    scopes.sort();
    scopes.dedup();
    if scopes.is_empty() {
        return Err(Error::invalid("scopes", "give one or more of publish, read and admin"));
    }
    subject.as_deref().map(|subject| event::check_label("subject", subject)).transpose()?;
    check::within("expiresInSeconds", lifetime_seconds.unwrap_or(1), 1..=MAX_LIFETIME_SECONDS)?;

    let mut owner = None;
    if !actor.tenant.id.is_empty() {
        let tenant = match actor.generation() {
            Generation::NONE => &tenants::open(app, &actor.tenant.id).await?,
            _ => actor.tenant,
        };
        tenant.check_takes_work()?;
        owner = Some(tenant.reference());
    }
    let now = app.now();
    let (token, text) = Token::mint(owner, now, app.random().bytes());
    let expires_at = lifetime_seconds.map(|seconds| now + Duration::from_secs(seconds));
    let token = Token { scopes, name, subject, read_only, expires_at, ..token };
    tokens::create(app, &token).await?;
    Ok((token, text))
}
