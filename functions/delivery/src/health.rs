//! Keeping a webhook's health up to date. It is written only when it changes.
//!
//! An error here is only reported: failing the delivery's work would send its request again.

use std::time::Duration;

use hookwell_shared::domain::decide::Conditions;
use hookwell_shared::domain::health::{Failed, Health, News, SLOW_FROM};
use hookwell_shared::domain::notice::Notice;
use hookwell_shared::domain::profile::Profile;
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::store::table::Contention;
use hookwell_shared::store::webhook_state::WebhookState;
use hookwell_shared::store::{health, jobs, outbox, table, webhooks};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Result, mark};

/// A quick success of a healthy webhook, which is the common case, has nothing to tell.
pub fn may_change(loaded: &Health, failed: Option<Failed>, took: Duration) -> bool {
    failed.is_some() || loaded.unsuccessful_since.is_some() || took >= SLOW_FROM
}

/// Returns the webhook's conditions as they then are.
pub async fn note_attempt(
    app: &App,
    tenant: &TenantRef,
    attempted: &WebhookState,
    profile: &Profile,
    is_test: bool,
    failed: Option<Failed>,
    ended_at: Timestamp,
) -> Option<Conditions> {
    let noting = async {
        let mut contention = Contention::default();
        loop {
            // Reading again is cheaper than a write that fails, and most of a burst's would.
            let Some(state) = WebhookState::load(app, tenant, &attempted.webhook.reference()).await? else {
                return Ok(None);
            };
            let WebhookState { webhook, health: old, .. } = &state;
            let disable_after =
                webhook.disable_after_seconds(profile).map(|it| Duration::from_secs(it.into()));
            let (health, news) = match failed {
                _ if webhook.deleted => (old.value, None),
                // An answer from before a restart says nothing of the receiver as it is now.
                _ if old.restarts != attempted.webhook.restarts => (
                    failed
                        .filter(|_| !is_test)
                        .map_or(old.value, |failed| old.owing(failed.final_seq(), ended_at)),
                    None,
                ),
                Some(_) if is_test => (old.value, None),
                Some(failed) => old.after_failure(failed, webhook, disable_after, ended_at),
                None => {
                    let was_down = health::is_down(app, tenant.generation, webhook, old).await?;
                    if is_test {
                        (old.after_test(was_down), None)
                    } else {
                        old.after_success(webhook, was_down)
                    }
                }
            };
            if health == old.value && news.is_none() || save(app, tenant, &state, health, news).await? {
                return Ok(Some(Conditions::of(webhook, &health, false, app.now())));
            }
            contention.pause(app).await?;
        }
    };
    noting.await.inspect_err(|error| app.report(error)).ok().flatten()
}

async fn save(
    app: &App,
    tenant: &TenantRef,
    state: &WebhookState,
    new: Health,
    news: Option<News>,
) -> Result<bool> {
    let WebhookState { webhook, health: old, .. } = state;
    let mut writes = vec![health::put(app, tenant.generation, webhook.number, &new, old.condition)];
    let notice = |event, webhook: &Webhook| jobs::notice(app, tenant, Notice::about_webhook(event, webhook));
    match news {
        Some(News::Disabled(reason)) => {
            let mut disabled = Webhook { disabled_reason: Some(reason), ..webhook.value.clone() };
            disabled.matching.active = false;
            writes.extend(notice("webhook.disabled", &disabled));
            return webhooks::replace(app, tenant, webhook, &mut disabled, writes).await;
        }
        Some(News::Failing) => writes.extend(notice("webhook.failing", webhook)),
        Some(News::Recovered) => writes.extend(notice("webhook.recovered", webhook)),
        None => {}
    }
    if new.rounds != old.rounds {
        mark!("a receiver that was down is back");
        writes.push(outbox::wake_runner(app, tenant, webhook.reference()));
    }
    table::commit(app, writes).await
}

/// A delivery is about to fail with no request, and a later resume has to know that it is owed. `false` if
/// the webhook has changed since `state` was read, so the caller must decide again.
pub async fn note_unsent(app: &App, tenant: &TenantRef, state: &WebhookState, seq: u64) -> Result<bool> {
    let WebhookState { webhook, health, .. } = state;
    if seq == 0 || webhook.deleted {
        return Ok(true);
    }
    if health.owing(Some(seq), app.now()) != health.value {
        change(app, tenant, webhook, |health| *health = health.owing(Some(seq), app.now())).await?;
    }
    // It is read alone, since a batch read can miss a resume whose job is already at work.
    let current = webhooks::living(app, tenant.generation, &webhook.reference()).await?;
    Ok(current.is_some_and(|current| current.condition == webhook.condition))
}

pub async fn set_slow(app: &App, tenant: &TenantRef, webhook: &Webhook, slow: bool) {
    change(app, tenant, webhook, |health| health.slow = slow)
        .await
        .inspect_err(|error| app.report(error))
        .ok();
}

/// Makes every waiting retry due.
pub async fn start_round(app: &App, tenant: &TenantRef, webhook: &Webhook) -> Result<()> {
    change(app, tenant, webhook, |health| (health.rounds, health.held_until) = (health.rounds + 1, None))
        .await
}

async fn change(
    app: &App,
    tenant: &TenantRef,
    webhook: &Webhook,
    change: impl Fn(&mut Health),
) -> Result<()> {
    let mut contention = Contention::default();
    loop {
        let old = health::get(app, tenant.generation, webhook).await?;
        let mut new = old.value;
        change(&mut new);
        let put = || health::put(app, tenant.generation, webhook.number, &new, old.condition);
        if new == old.value || table::commit(app, vec![put()]).await? {
            return Ok(());
        }
        contention.pause(app).await?;
    }
}
