//! Saving and deleting webhooks, and rotating their secrets.

use std::time::Duration;

use super::{Actor, aws_roles};
use crate::domain::check;
use crate::domain::ids::Generation;
use crate::domain::secret::Secrets;
use crate::domain::webhook::{Change, Context, Webhook, WebhookFields, check_id};
use crate::ports::Write;
use crate::store::table::Contention;
use crate::store::{Stored, aliases, health, profiles, tenants, vault, webhooks};
use crate::{App, Error, Result};

const DEFAULT_GRACE_SECONDS: u64 = 86_400;
const MAX_GRACE_SECONDS: u64 = 30 * 86_400;

pub async fn find(app: &App, actor: Actor<'_>, id: &str) -> Result<Stored<Webhook>> {
    webhooks::get(app, actor.generation(), id).await?.ok_or_else(|| Error::not_found("webhook with this id"))
}

pub fn new_id(app: &App) -> String {
    format!("wh_{:016x}{:08x}", app.random().bits(64), app.random().bits(32))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Creates it, or puts the fields that are left out back to their defaults.
    Replace,
    /// Checks as `Replace` does, and stores nothing.
    DryRun,
    Patch,
}

pub struct Saved {
    pub generation: Generation,
    pub webhook: Webhook,
    pub is_new: bool,
    /// Only if it has just been generated.
    pub secret: Option<String>,
}

pub async fn save(
    app: &App,
    actor: Actor<'_>,
    id: &str,
    fields: &WebhookFields,
    mode: Mode,
) -> Result<Saved> {
    check_id(id).or_else(|error| if mode == Mode::Patch { Ok(()) } else { Err(error) })?;
    let (mut tenant, mut generated) = (actor.tenant.clone(), None);
    let mut contention = Contention::default();
    loop {
        let actor = Actor { tenant: &tenant, ..actor };
        let old = match mode {
            Mode::Patch => Some(find(app, actor, id).await?),
            Mode::Replace | Mode::DryRun => webhooks::get(app, actor.generation(), id).await?,
        };
        let Change { mut webhook, secrets, secret_was_generated, has_moved } =
            change(app, actor, id, old.as_deref(), fields, mode).await?;
        if let Some(aws) = webhook.aws.as_ref().filter(|_| has_moved) {
            Box::pin(aws_roles::check(app, tenant.generation, aws)).await?;
        }
        if mode == Mode::DryRun {
            webhook.created_at = old.as_ref().map_or(webhook.updated_at, |old| old.created_at);
            return Ok(Saved { generation: tenant.generation, webhook, is_new: old.is_none(), secret: None });
        }
        if tenant.generation == Generation::NONE {
            tenant = tenants::open(app, &tenant.id).await?;
        }
        // A drain would wait for a paused webhook until its events expired.
        if old.is_none() || webhook.is_paused() {
            tenant.check_takes_work()?;
        }
        vault::seal(app, tenant.generation, &mut webhook, &secrets).await?;
        let uid = aliases::claim_uid(app, tenant.generation, old.as_deref(), &webhook).await?;
        let is_saved = match &old {
            Some(old) => {
                if has_moved || webhook.is_active() && !old.is_active() {
                    restart(app, tenant.generation, old, &mut webhook).await?;
                }
                let fence = fence_if_stopped(app, tenant.generation, old, &webhook).await?;
                let also = fence.into_iter().chain(uid).collect();
                webhooks::replace(app, &tenant.reference(), old, &mut webhook, also).await?
            }
            None => webhooks::create(app, tenant.generation, &mut webhook, uid).await?,
        };
        // A try that seems to have failed may be the one that created it.
        generated = secret_was_generated.then(|| secrets.signing.clone()).or(generated);
        if is_saved {
            let secret = generated.filter(|secret| *secret == secrets.signing);
            let is_new = old.is_none() || secret.is_some();
            return Ok(Saved { generation: tenant.generation, webhook, is_new, secret });
        }
        contention.pause(app).await?;
    }
}

async fn change(
    app: &App,
    actor: Actor<'_>,
    id: &str,
    old: Option<&Webhook>,
    fields: &WebhookFields,
    mode: Mode,
) -> Result<Change> {
    let chosen = match &fields.profile {
        Some(chosen) => chosen.as_deref(),
        None => old.filter(|_| mode == Mode::Patch).map(|old| old.profile.as_str()),
    };
    let profile = profiles::for_tenant(app, actor.tenant, chosen).await?;
    let secrets = match old {
        Some(old) => vault::open(app, actor.generation(), old).await?,
        None => Secrets::default(),
    };
    let policy = &app.settings.address_policy;
    let context = Context { profile: &profile, policy, now: app.now(), random: app.random().bytes() };
    fields.apply(
        old.unwrap_or(&Webhook::blank(&actor.tenant.id, id)),
        &secrets,
        mode != Mode::Patch,
        &context,
    )
}

/// A new URL, or being enabled, voids what earlier attempts have shown, and frees retries that were held.
async fn restart(app: &App, generation: Generation, old: &Webhook, new: &mut Webhook) -> Result<()> {
    let health = health::get(app, generation, old).await?;
    new.restarts += 1;
    new.rounds += u32::from(health::is_down(app, generation, old, &health).await?);
    Ok(())
}

/// A success that was read before a stop must not clear the health's note of what the stop has failed.
async fn fence_if_stopped(
    app: &App,
    generation: Generation,
    old: &Webhook,
    new: &Webhook,
) -> Result<Option<Write>> {
    if !old.is_active() || new.is_active() {
        return Ok(None);
    }
    Ok(Some(health::fence(app, generation, old.number, &health::get(app, generation, old).await?)))
}

/// Its unfinished deliveries fail, with no request.
pub async fn delete(app: &App, actor: Actor<'_>, id: &str) -> Result<()> {
    let mut contention = Contention::default();
    while !webhooks::delete(app, &actor.tenant.reference(), &find(app, actor, id).await?).await? {
        contention.pause(app).await?;
    }
    Ok(())
}

/// Returns the webhook and its new secret, which is generated unless one is `chosen`.
pub async fn rotate_secret(
    app: &App,
    actor: Actor<'_>,
    id: &str,
    chosen: Option<&str>,
    grace_seconds: Option<u64>,
) -> Result<(Webhook, String)> {
    let grace = grace_seconds.unwrap_or(DEFAULT_GRACE_SECONDS);
    check::within("graceSeconds", grace, 0..=MAX_GRACE_SECONDS)?;
    let mut contention = Contention::default();
    loop {
        let old = find(app, actor, id).await?;
        let signature = &profiles::of(app, &old).await?.signature;
        let grace = if signature.separator.is_some() { Duration::from_secs(grace) } else { Duration::ZERO };
        let mut secrets = vault::open(app, actor.generation(), &old).await?;
        let new = chosen.map_or_else(|| signature.generate_secret(app.random().bytes()), str::to_owned);
        secrets.rotate(new, app.now(), grace);

        let public_key = signature.public_key(&secrets.signing)?;
        let mut webhook = Webhook { public_key, updated_at: app.now(), ..old.value.clone() };
        vault::seal(app, actor.generation(), &mut webhook, &secrets).await?;
        if webhooks::replace(app, &actor.tenant.reference(), &old, &mut webhook, Vec::new()).await? {
            return Ok((webhook, secrets.signing));
        }
        contention.pause(app).await?;
    }
}
