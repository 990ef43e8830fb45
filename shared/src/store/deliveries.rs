//! Delivery records. Every change to one is a conditional write.

use super::table::{self, Contention, Fetched};
use super::{Stored, backlog, jobs, layout, outbox, resends};
use crate::domain::backlog::Entry;
use crate::domain::delivery::{CLAIM_TIME, Delivery, Ending, Status};
use crate::domain::event::Event;
use crate::domain::ids::{DeliveryKey, Generation};
use crate::domain::notice::Notice;
use crate::domain::tenant::TenantRef;
use crate::ports::{Condition, Item, Key, Write};
use crate::time::Timestamp;
use crate::{App, Result, mark};

pub async fn get(app: &App, generation: Generation, key: DeliveryKey) -> Result<Option<Stored<Delivery>>> {
    table::get(app, layout::delivery(generation, key)).await
}

/// Those that exist, in the order given.
pub async fn get_all(
    app: &App,
    generation: Generation,
    keys: &[DeliveryKey],
) -> Result<Vec<Stored<Delivery>>> {
    let keys: Vec<_> = keys.iter().map(|key| layout::delivery(generation, *key)).collect();
    let fetched = Fetched::read(app, keys.clone()).await?;
    keys.iter().filter_map(|key| fetched.get(key).transpose()).collect()
}

/// Every time that an event was sent to one webhook.
pub struct History {
    /// Oldest first.
    pub deliveries: Vec<Stored<Delivery>>,
    pub resends: Vec<resends::Resend>,
}

pub async fn history(app: &App, generation: Generation, first: DeliveryKey) -> Result<History> {
    let resends = resends::list(app, generation, first.webhook, first.serial).await?;
    let keys = resends.iter().map(|resend| resend.key).filter(|key| *key != first);
    let deliveries = get_all(app, generation, &[first].into_iter().chain(keys).collect::<Vec<_>>()).await?;
    Ok(History { deliveries, resends })
}

/// All of an event's deliveries to these webhooks, newest first.
pub async fn of_event(
    app: &App,
    generation: Generation,
    event: &Event,
    webhooks: impl IntoIterator<Item = u32>,
) -> Result<Vec<Stored<Delivery>>> {
    let histories = webhooks.into_iter().map(|webhook| history(app, generation, event.delivery_key(webhook)));
    let histories = table::concurrently(histories.collect()).await?;
    let mut all: Vec<_> = histories.into_iter().flat_map(|history| history.deliveries).collect();
    all.sort_by_key(|delivery| std::cmp::Reverse(delivery.key));
    Ok(all)
}

/// For a failure, the later delivery that brought its event to the webhook.
pub async fn resolved_by(
    app: &App,
    generation: Generation,
    failure: &Delivery,
) -> Result<Option<DeliveryKey>> {
    if failure.status != Status::Failed || failure.event.is_test() {
        return Ok(None);
    }
    let resends = resends::list(app, generation, failure.key.webhook, failure.event.seq).await?;
    let keys: Vec<_> = resends.iter().map(|resend| resend.key).chain(failure.redelivery_of).collect();
    let place = |key| resends.iter().position(|resend| resend.key == key);
    let resolves = |other: &&Stored<Delivery>| {
        other.status == Status::Delivered
            && (place(other.key) > place(failure.key) || other.updated_at > failure.updated_at)
    };
    Ok(get_all(app, generation, &keys).await?.iter().find(resolves).map(|other| other.key))
}

pub fn has_expired(app: &App, delivery: &Delivery) -> bool {
    !delivery.is_pending() && delivery.updated_at + app.settings.retention <= app.now()
}

/// `None` unless a request may be under way.
pub fn claimed_until(app: &App, delivery: &Delivery) -> Option<Timestamp> {
    app.live_until(delivery.claim, CLAIM_TIME)
}

/// Fails a pending delivery, or has it fail unless its request under way succeeds. Returns whether it was pending.
pub fn end_when_unclaimed(app: &App, delivery: &mut Delivery, ending: Ending) -> bool {
    let was_pending = delivery.is_pending();
    if was_pending && claimed_until(app, delivery).is_some() {
        mark!("an ending waits for the request under way");
        delivery.ending = Some(ending);
    } else if was_pending {
        delivery.end(ending, app.now());
    }
    was_pending
}

fn place_in_index(generation: Generation, delivery: &Delivery) -> Option<Key> {
    let Delivery { key, status, .. } = *delivery;
    if delivery.is_orphan {
        return Some(Key::new(layout::orphan_index(generation, status), layout::rank_sort(key.rank())));
    }
    // Most first attempts end sooner than the index could show them, so they do not pay for it.
    let is_first_attempt =
        delivery.claim.is_some() && delivery.section.is_none() && !delivery.event.is_test();
    let index = layout::status_index(generation, key.webhook, status).filter(|_| !is_first_attempt)?;
    Some(Key::new(index, layout::position_sort(key.position())))
}

fn item(app: &App, generation: Generation, delivery: &Delivery) -> Item {
    let mut item = Item::of(app, layout::delivery(generation, delivery.key), delivery);
    item.index = place_in_index(generation, delivery);
    if delivery.is_pending() {
        return item;
    }
    // While its event lasts, a missing record would read as never sent.
    item.expiring(app, delivery.event.expires_at.max(delivery.updated_at + app.settings.retention))
}

/// What is known of a delivery's record and entry before a change.
#[derive(Clone, Copy)]
pub struct Before {
    pub condition: Condition,
    pub entry: Option<Entry>,
    pub is_pending: bool,
}

impl Stored<Delivery> {
    pub fn before(&self) -> Before {
        let entry = (self.is_saved() && self.section.is_some()).then(|| self.entry());
        Before { condition: self.condition, entry, is_pending: self.is_pending() }
    }
}

/// Saves a delivery with its entry, its notice if it has just failed, and `also`. `None` if a condition failed.
pub async fn save(
    app: &App,
    tenant: &TenantRef,
    before: Before,
    delivery: Delivery,
    also: Vec<Write>,
) -> Result<Option<Stored<Delivery>>> {
    debug_assert!(delivery.is_pending() || delivery.section.is_none() && delivery.claim.is_none());
    let item = item(app, tenant.generation, &delivery);
    let condition = Condition::Version(item.version);
    let mut writes = vec![Write::Put(item, before.condition)];
    writes.extend(backlog::changes(app, tenant.generation, before.entry, &delivery));
    let has_failed = before.is_pending && delivery.status == Status::Failed && !delivery.event.is_test();
    if has_failed {
        writes.extend(jobs::notice(app, tenant, Notice::delivery_failed(tenant, &delivery)));
    }
    writes.extend(also);
    let is_saved = table::commit(app, writes).await?;
    app.metrics.deliveries_failed.add((is_saved && has_failed).into());
    Ok(is_saved.then_some(Stored { value: delivery, condition }))
}

/// Who is changing a delivery.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum By {
    /// It wakes the runner itself.
    Worker,
    /// A change to the backlog commits the runner's wake-up with it.
    Caller,
}

pub struct Updated {
    pub delivery: Stored<Delivery>,
    /// It was in the backlog before the change.
    pub was_waiting: bool,
}

/// Applies `change` and saves the result, starting again from the table's copy whenever that has moved on.
/// `change` returns whether it changed anything.
pub async fn update(
    app: &App,
    tenant: &TenantRef,
    by: By,
    mut current: Stored<Delivery>,
    change: impl Fn(&mut Delivery) -> bool,
) -> Result<Updated> {
    let mut contention = Contention::default();
    loop {
        let (before, key) = (current.before(), current.key);
        let was_waiting = before.entry.is_some();
        let mut delivery = current.value.clone();
        if !change(&mut delivery) {
            return Ok(Updated { delivery: current, was_waiting });
        }
        let wakes = by == By::Caller && (was_waiting || delivery.section.is_some());
        let wake = wakes.then(|| outbox::wake_runner(app, tenant, delivery.webhook()));
        if let Some(delivery) = save(app, tenant, before, delivery, wake.into_iter().collect()).await? {
            return Ok(Updated { delivery, was_waiting });
        }
        contention.pause(app).await?;
        // Only erasing its tenant removes a delivery that is being worked on.
        let Some(latest) = get(app, tenant.generation, key).await? else {
            return Ok(Updated { delivery: current, was_waiting });
        };
        current = latest;
    }
}

/// Deletes an entry that its delivery's record does not have, as a restored backup can leave one. The
/// record's condition fails if the two are only a transaction half seen.
pub async fn delete_stray_entry(
    app: &App,
    generation: Generation,
    entry: &Entry,
    record: Option<&Stored<Delivery>>,
) -> Result<()> {
    let Some(stray) = layout::entry(generation, entry) else { return Ok(()) };
    let unchanged = match record {
        Some(record) => Write::Put(item(app, generation, record), record.condition),
        None => Write::Delete(layout::delivery(generation, entry.key), Condition::Absent),
    };
    table::commit(app, vec![unchanged, Write::Delete(stray, Condition::Always)]).await.map(drop)
}
