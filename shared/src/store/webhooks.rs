//! A tenant's webhooks, and the work that changing one sets off.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::table::{self, ALL, Contention, Fetched};
use super::{Stored, decode, format_1, health, jobs, layout, log, matching, orphans, outbox};
use crate::domain::health::Health;
use crate::domain::ids::{Generation, MAX_WEBHOOK_NUMBER, WebhookRef};
use crate::domain::matching::Matching;
use crate::domain::notice::Notice;
use crate::domain::tenant::{Tenant, TenantRef};
use crate::domain::webhook::{MAX_WEBHOOKS, Webhook, check_id};
use crate::ports::{Condition, Item, Range, Write};
use crate::{App, Error, Result, mark};

/// Apart from the tenant's own record, which every publish reads.
#[derive(Default, Serialize, Deserialize)]
struct Roster {
    last_number: u32,
    count: u32,
}

/// What is kept of a deleted webhook, for as long as its deliveries last.
#[derive(Serialize, Deserialize)]
struct Deleted {
    webhook: WebhookRef,
    url: String,
    /// Fan-out may not have seen the events after the first of these, up to the second, before the deletion.
    #[serde(default)]
    unseen: (u64, u64),
}

pub async fn get(app: &App, generation: Generation, id: &str) -> Result<Option<Stored<Webhook>>> {
    if check_id(id).is_err() {
        return Ok(None);
    }
    from_item(app, generation, table::get_item(app, layout::webhook(generation, id)).await?.as_ref()).await
}

/// Every webhook is read through this, so none is ever seen without the place where its matching begins.
async fn from_item(
    app: &App,
    generation: Generation,
    item: Option<&Item>,
) -> Result<Option<Stored<Webhook>>> {
    let Some(item) = item else { return Ok(None) };
    if !format_1::is_its_format(item) {
        let webhook = decode::<Webhook>(item)?;
        if webhook.matching.after.is_some() {
            return Ok(Some(webhook));
        }
    }
    Box::pin(complete(app, generation, item.clone())).await
}

/// An edit's second write, which dates it by the log's counter. Read after the first write, that is at or
/// above every event that anyone has matched by the old version.
async fn complete(app: &App, generation: Generation, mut item: Item) -> Result<Option<Stored<Webhook>>> {
    let mut contention = Contention::default();
    loop {
        if format_1::is_its_format(&item) {
            format_1::upgrade_webhook(app, generation, &item).await?;
        } else {
            let mut webhook = decode::<Webhook>(&item)?;
            if webhook.matching.after.is_some() {
                return Ok(Some(webhook));
            }
            webhook.value.matching.after = Some(log::latest(app, generation).await?);
            if !table::commit(app, vec![put(app, generation, &webhook, webhook.condition)]).await? {
                mark!("two complete one edit");
                contention.pause(app).await?;
            }
        }
        let Some(latest) = table::get_item(app, item.key).await? else { return Ok(None) };
        item = latest;
    }
}

/// `None` if it has been deleted, even if its id is in use again.
pub async fn living(
    app: &App,
    generation: Generation,
    webhook: &WebhookRef,
) -> Result<Option<Stored<Webhook>>> {
    Ok(get(app, generation, &webhook.id).await?.filter(|found| found.number == webhook.number))
}

/// From a read that had its key.
pub(super) async fn living_or_deleted(
    app: &App,
    fetched: &Fetched,
    tenant: &Tenant,
    webhook: &WebhookRef,
) -> Result<Stored<Webhook>> {
    let found =
        from_item(app, tenant.generation, fetched.item(&layout::webhook(tenant.generation, &webhook.id)))
            .await?;
    if let Some(found) = found.filter(|found| found.number == webhook.number) {
        return Ok(found);
    }
    let deleted = Box::pin(orphans::marker(app, tenant.generation, webhook)).await?;
    let deleted = deleted.as_ref().map(decode::<Deleted>).transpose()?;
    let (url, (cursor_from, last_seq)) =
        deleted.map(|it| (it.value.url, it.value.unseen)).unwrap_or_default();
    let matching = Matching { after: Some(last_seq), ..Matching::default() };
    let blank = Webhook::blank(&tenant.id, &webhook.id);
    Ok(Stored::unsaved(Webhook {
        number: webhook.number,
        url,
        matching,
        cursor_from,
        deleted: true,
        ..blank
    }))
}

async fn from_items(app: &App, generation: Generation, items: &[Item]) -> Result<Vec<Webhook>> {
    let mut webhooks = Vec::with_capacity(items.len());
    for item in items {
        webhooks.extend(from_item(app, generation, Some(item)).await?.map(|webhook| webhook.value));
    }
    Ok(webhooks)
}

/// Newest first.
pub async fn list(app: &App, generation: Generation) -> Result<Vec<Webhook>> {
    let items =
        app.ports.table.query(&Range::prefixed(layout::home(generation), layout::WEBHOOKS, ALL)).await?;
    let mut webhooks = from_items(app, generation, &items).await?;
    webhooks.sort_by_key(|webhook| std::cmp::Reverse(webhook.number));
    Ok(webhooks)
}

/// The tenant's webhooks and the ids of its stream connections, in one query.
pub async fn subscribers(app: &App, generation: Generation) -> Result<(Vec<Webhook>, Vec<String>)> {
    let range = Range::prefixed(layout::home(generation), layout::SUBSCRIBERS, ALL);
    let (mut webhooks, mut connections) = (Vec::new(), Vec::new());
    for item in app.ports.table.query(&range).await? {
        match item.key.sort.strip_prefix(layout::LISTENERS) {
            Some(connection) => connections.push(connection.to_owned()),
            None => webhooks.push(item),
        }
    }
    Ok((from_items(app, generation, &webhooks).await?, connections))
}

pub async fn last_number(app: &App, generation: Generation) -> Result<u32> {
    Ok(roster(app, generation).await?.last_number)
}

async fn roster(app: &App, generation: Generation) -> Result<Stored<Roster>> {
    Ok(table::get(app, layout::roster(generation))
        .await?
        .unwrap_or_else(|| Stored::unsaved(Roster::default())))
}

/// For a change that leaves its matching and its runner alone.
pub fn put(app: &App, generation: Generation, webhook: &Webhook, condition: Condition) -> Write {
    Write::Put(Item::of(app, layout::webhook(generation, &webhook.id), webhook), condition)
}

/// Commits an edit's first write, and sees to its second before the editor hears of success.
async fn commit(app: &App, generation: Generation, webhook: &Webhook, writes: Vec<Write>) -> Result<bool> {
    let is_saved = table::commit(app, writes).await?;
    let mut contention = Contention::default();
    // Failing now would hide an edit that has been made, and with it a secret that is shown only once.
    while is_saved
        && !app.is_staged
        && webhook.matching.after.is_none()
        && let Err(error) = get(app, generation, &webhook.id).await
    {
        contention.pause(app).await.map_err(|_| error)?;
    }
    Ok(is_saved)
}

/// Makes the second write of the edits whose first was held back until their request had been handled.
pub async fn complete_edits(app: &App, generation: Generation) -> Result<()> {
    list(app, generation).await.map(drop)
}

/// Gives the webhook its number, and saves it with `also`. `false` if another change came first.
pub async fn create(
    app: &App,
    generation: Generation,
    webhook: &mut Webhook,
    also: Option<Write>,
) -> Result<bool> {
    let old = roster(app, generation).await?;
    if old.count >= MAX_WEBHOOKS || old.last_number >= MAX_WEBHOOK_NUMBER {
        return Err(Error::invalid(
            "webhooks",
            format!("the limit is {MAX_WEBHOOKS} for a tenant; delete one first"),
        ));
    }
    let latest = log::latest(app, generation).await?;
    (webhook.number, webhook.created_at) = (old.last_number + 1, webhook.updated_at);
    (webhook.created_seq, webhook.cursor_from) = (latest, latest);
    webhook.stopped_seq = (!webhook.is_active()).then_some(latest);
    let roster = Roster { last_number: webhook.number, count: old.count + 1 };
    let roster = Write::Put(Item::of(app, layout::roster(generation), &roster), old.condition);
    // Its runner has to see a pause to pace what follows.
    let tenant = TenantRef { id: webhook.tenant.clone(), generation };
    let wake = webhook.is_paused().then(|| outbox::wake_runner(app, &tenant, webhook.reference()));
    let writes =
        [put(app, generation, webhook, Condition::Absent), roster].into_iter().chain(wake).chain(also);
    commit(app, generation, webhook, writes.collect()).await
}

/// Saves `new` with `also`, and wakes its runner. `false` if another change came first.
pub async fn replace(
    app: &App,
    tenant: &TenantRef,
    old: &Stored<Webhook>,
    new: &mut Webhook,
    also: Vec<Write>,
) -> Result<bool> {
    let generation = tenant.generation;
    if new.matching.differs_from(&old.matching) {
        matching::keep(app, generation, old.number, &old.matching).await?;
        (new.matching.version, new.matching.after) = (old.matching.version + 1, None);
    }
    match (old.is_active(), new.is_active()) {
        (true, false) => new.stopped_seq = Some(log::latest(app, generation).await?),
        (false, true) => new.disabled_reason = None,
        _ => {}
    }
    if new.ordered && !old.ordered {
        new.cursor_from = new
            .cursor_from
            .max(log::last_before(app, generation, app.now() - matching::FAN_OUT_HORIZON).await?);
    }
    let wake = outbox::wake_runner(app, tenant, new.reference());
    let writes = [put(app, generation, new, old.condition), wake].into_iter().chain(also);
    commit(app, generation, new, writes.collect()).await
}

/// `false` if another change came first.
pub async fn delete(app: &App, tenant: &TenantRef, webhook: &Stored<Webhook>) -> Result<bool> {
    let (generation, number) = (tenant.generation, webhook.number);
    matching::keep(app, generation, number, &webhook.matching).await?;
    let first_unseen = webhook
        .created_seq
        .max(log::last_before(app, generation, app.now() - matching::FAN_OUT_HORIZON).await?);
    let (old_roster, old_health) =
        (roster(app, generation).await?, health::get(app, generation, webhook).await?);
    let unseen = (first_unseen, log::latest(app, generation).await?);

    let roster = Roster { count: old_roster.count.saturating_sub(1), ..old_roster.value };
    let deleted = Deleted { webhook: webhook.reference(), url: webhook.url.clone(), unseen };
    // A delivery may end as late as its event expires, and is then kept as long again.
    let expiry = app.now() + 2 * app.settings.retention + Duration::from_secs(86_400);
    let marker = Item::of(app, layout::deleted_webhook(generation, number), &deleted).expiring(app, expiry);
    // As after a restart, an attempt under way then raises no alert, which nothing would follow.
    let health = Health { restarts: webhook.restarts + 1, ..Health::default() };
    let health = health::item(app, generation, number, &health).expiring(app, expiry);
    let mut writes = vec![
        Write::Put(marker, Condition::Always),
        Write::Put(Item::of(app, layout::roster(generation), &roster), old_roster.condition),
        Write::Delete(layout::webhook(generation, &webhook.id), webhook.condition),
        Write::Put(health, old_health.condition),
        outbox::wake_runner(app, tenant, webhook.reference()),
        orphans::start_indexing(app, tenant, webhook.reference()),
    ];
    if old_health.alerted {
        writes.extend(jobs::notice(app, tenant, Notice::about_webhook("webhook.deleted", webhook)));
    }
    table::commit(app, writes).await
}
