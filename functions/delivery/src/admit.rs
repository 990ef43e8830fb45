//! Making sure that deliveries are either finished or in their webhook's backlog.
//!
//! An ordered runner, drain and repair all rest on this. It is safe beside any message or request, since
//! it leaves claims alone.

use hookwell_shared::domain::backlog::{Entry, Section};
use hookwell_shared::domain::delivery::Delivery;
use hookwell_shared::domain::ids::WebhookRef;
use hookwell_shared::domain::task::{DeliveryRef, Task};
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::store::deliveries::{self, Before};
use hookwell_shared::store::log::Logged;
use hookwell_shared::store::matching::{self, Rule};
use hookwell_shared::store::table::{self, Contention, Fetched};
use hookwell_shared::store::{Stored, layout, runners};
use hookwell_shared::{App, Result, mark, work};

/// A tenant's hundred runners may all be admitting, and in `serve` others' writes queue behind theirs.
const WRITES_AT_ONCE: usize = 10;

#[derive(Default)]
pub struct Admitted {
    /// How many had no entry.
    pub added: usize,
    /// The webhooks that have any of them waiting.
    webhooks: Vec<WebhookRef>,
}

impl Admitted {
    /// Returns how many were added.
    pub async fn wake_runners(self, app: &App, tenant: &TenantRef) -> Result<u64> {
        let waking = self.webhooks.iter().map(|webhook| runners::wake(app, tenant, webhook, app.now()));
        table::concurrently(waking.collect()).await.map(|_| self.added as u64)
    }
}

pub fn first_delivery(app: &App, webhook: &Webhook, logged: &Logged) -> Delivery {
    let (key, event) = (logged.event.delivery_key(webhook.number), logged.event.reference());
    Delivery { payload_bytes: logged.payload_bytes(), ..webhook.new_delivery(key, event, app.now()) }
}

/// Admits the first delivery of each event to each of the webhooks that it was published for.
pub async fn events(
    app: &App,
    tenant: &TenantRef,
    events: &[Logged],
    webhooks: &[Webhook],
) -> Result<Admitted> {
    let matches = matching::matches(app, tenant.generation, events, webhooks, Rule::AsPublished).await?;
    let key = |logged: &Logged, webhook: &Webhook| {
        layout::delivery(tenant.generation, logged.event.delivery_key(webhook.number))
    };
    let fetched =
        Fetched::read(app, matches.iter().map(|(logged, webhook)| key(logged, webhook)).collect::<Vec<_>>())
            .await?;
    let mut found = Vec::new();
    for (logged, webhook) in matches {
        let stored = fetched.get(&key(logged, webhook))?;
        found.push(stored.unwrap_or_else(|| Stored::unsaved(first_delivery(app, webhook, logged))));
    }
    deliveries(app, tenant, found).await
}

pub async fn deliveries(app: &App, tenant: &TenantRef, mut found: Vec<Stored<Delivery>>) -> Result<Admitted> {
    // A test never enters the backlog, so it gets its message again.
    let tests = found.extract_if(.., |delivery| delivery.event.is_test());
    let messages: Vec<_> =
        tests.map(|test| work::envelope(app, tenant, Task::Deliver(DeliveryRef::of(&test)))).collect();
    work::send(app, messages).await?;

    let (mut admitted, mut contention) = (Admitted::default(), Contention::default());
    loop {
        found.retain(|delivery| delivery.is_pending());
        for webhook in found.iter().map(|delivery| delivery.webhook()) {
            if !admitted.webhooks.contains(&webhook) {
                admitted.webhooks.push(webhook);
            }
        }
        let unlisted = without_entry(app, tenant, found).await?;
        let keys: Vec<_> = unlisted.iter().map(|delivery| delivery.key).collect();
        let mut added = Vec::new();
        for some in unlisted.chunks(WRITES_AT_ONCE) {
            added.extend(
                table::concurrently(some.iter().map(|it| add_entry(app, tenant, it)).collect()).await?,
            );
        }
        let raced: Vec<_> = keys.iter().zip(added).filter(|(_, added)| !added).map(|(key, _)| *key).collect();
        admitted.added += keys.len() - raced.len();
        if raced.is_empty() {
            return Ok(admitted);
        }
        mark!("admission races a message");
        contention.pause(app).await?;
        found = deliveries::get_all(app, tenant.generation, &raced).await?;
    }
}

/// The entry itself is read, since a record can be seen before the entry that was written with it.
async fn without_entry(
    app: &App,
    tenant: &TenantRef,
    found: Vec<Stored<Delivery>>,
) -> Result<Vec<Stored<Delivery>>> {
    let key = |delivery: &Delivery| layout::entry(tenant.generation, &delivery.entry());
    let entries =
        Fetched::read(app, found.iter().filter_map(|delivery| key(delivery)).collect::<Vec<_>>()).await?;
    let mut unlisted = Vec::new();
    for delivery in found {
        let entry = key(&delivery).map(|key| entries.get::<Entry>(&key)).transpose()?.flatten();
        if entry.is_none_or(|entry| entry.value != delivery.entry()) {
            unlisted.push(delivery);
        }
    }
    Ok(unlisted)
}

/// One with no section goes into the sequence, from which its runner moves it to where it belongs.
async fn add_entry(app: &App, tenant: &TenantRef, current: &Stored<Delivery>) -> Result<bool> {
    let before = Before { entry: None, ..current.before() };
    let delivery = Delivery { section: current.section.or(Some(Section::Sequence)), ..current.value.clone() };
    Ok(deliveries::save(app, tenant, before, delivery, Vec::new()).await?.is_some())
}
