//! What a caller can do to one delivery: make a test, send it again, or cancel it.

use bytes::Bytes;

use super::Actor;
use crate::domain::backlog::Section;
use crate::domain::credential::Scope;
use crate::domain::delivery::{Delivery, Ending, Origin};
use crate::domain::event::{self, Draft, EventRef};
use crate::domain::ids::DeliveryKey;
use crate::domain::svix;
use crate::domain::task::{DeliveryRef, Task};
use crate::domain::webhook::Webhook;
use crate::ports::Write;
use crate::store::deliveries::{self, By};
use crate::store::log::Logged;
use crate::store::resends::{self, MAX_RESENDS};
use crate::store::table::Contention;
use crate::store::{Stored, catalog, log, outbox, webhooks};
use crate::{App, Error, Result};

pub(super) const TEST_EVENT: &str = "webhook.test";

pub async fn find(app: &App, actor: Actor<'_>, id: &str) -> Result<Stored<Delivery>> {
    let missing = || Error::not_found("delivery with this id");
    let key = DeliveryKey::from_id(actor.generation(), id).ok_or_else(missing)?;
    let found = deliveries::get(app, actor.generation(), key).await?;
    found.filter(|delivery| !deliveries::has_expired(app, delivery)).ok_or_else(missing)
}

pub(super) fn check_active(webhook: &Webhook) -> Result<()> {
    let detail = "this webhook is inactive; resume it, or set `active` to true first";
    if webhook.is_active() { Ok(()) } else { Err(Error::refused(409, "webhook_inactive", detail)) }
}

/// Without `data`, it sends the catalog's example.
pub async fn test(
    app: &App,
    actor: Actor<'_>,
    webhook_id: &str,
    event: Option<String>,
    data: Option<Bytes>,
) -> Result<Delivery> {
    // A signed request with chosen data is as good as a published event.
    if data.is_some() && !actor.credential.has(Scope::Publish) {
        return Err(Error::refused(403, "forbidden", "data: choosing it needs the `publish` scope"));
    }
    let name = event.unwrap_or_else(|| TEST_EVENT.to_owned());
    event::check_name(&name)?;
    let webhook = super::webhooks::find(app, actor, webhook_id).await?;
    actor.tenant.check_takes_work()?;

    let data = match data {
        Some(data) => data,
        None if name == svix::PING => Bytes::from_static(br#"{"success":true}"#),
        None => catalog::example(app, &name).await?,
    };
    let draft = Draft { name, data, ..Draft::default() }.checked()?;
    let (event, store_event) = log::test_event(app, actor.generation(), &draft).await?;
    start(app, actor, copy(app, &webhook, event.reference()), Some(store_event))
        .await?
        .ok_or(Error::Contended)
}

/// Makes a pending delivery due now. Any other gets a copy, with a full retry schedule.
pub async fn redeliver(app: &App, actor: Actor<'_>, id: &str) -> Result<Delivery> {
    let (generation, original) = (actor.generation(), find(app, actor, id).await?);
    let conflict = |code, detail: &str| Error::refused(409, code, detail);
    let webhook = webhooks::living(app, generation, &original.webhook()).await?;
    let webhook =
        webhook.ok_or_else(|| conflict("webhook_deleted", "this delivery's webhook has been deleted"))?;
    if !original.event.is_test() {
        check_active(&webhook)?;
    }
    if original.is_pending() {
        let tenant = actor.tenant.reference();
        let hurried =
            deliveries::update(app, &tenant, By::Caller, original, |it| retry_now(app, &webhook, it));
        return Ok(hurried.await?.delivery.value);
    }
    actor.tenant.check_takes_work()?;
    let logged = log::referred_to(app, generation, &original.event).await?;
    let logged = logged.ok_or_else(|| conflict("event_expired", "this delivery's event has expired"))?;
    let delivery =
        Delivery { redelivery_of: Some(original.key), ..copy(app, &webhook, original.event.clone()) };
    start_copy(app, actor, delivery, &logged).await
}

/// Redelivers the event's latest delivery to the webhook, or makes one if it has had none.
pub async fn send_event(app: &App, actor: Actor<'_>, webhook: &Webhook, logged: &Logged) -> Result<Delivery> {
    let (generation, event) = (actor.generation(), &logged.event);
    let history = deliveries::history(app, generation, event.delivery_key(webhook.number)).await?;
    if let Some(latest) = history.deliveries.iter().rfind(|it| !deliveries::has_expired(app, it)) {
        return redeliver(app, actor, &latest.key.id(generation).to_string()).await;
    }
    if event.poll_only {
        return Err(Error::refused(409, "poll_only", "this event's type never reaches webhooks"));
    }
    check_active(webhook)?;
    actor.tenant.check_takes_work()?;
    start_copy(app, actor, copy(app, webhook, event.reference()), logged).await
}

async fn start_copy(
    app: &App,
    actor: Actor<'_>,
    mut delivery: Delivery,
    logged: &Logged,
) -> Result<Delivery> {
    if logged.erased {
        return Err(Error::refused(409, "event_erased", "this delivery's payload has been erased"));
    }
    delivery.payload_bytes = logged.payload_bytes();
    let generation = actor.generation();
    let mut contention = Contention::default();
    loop {
        let mut note = None;
        if !delivery.event.is_test() {
            let earlier =
                resends::list(app, generation, delivery.key.webhook, delivery.event.seq).await?.len();
            if earlier >= MAX_RESENDS {
                let detail = format!("the limit is {MAX_RESENDS} redeliveries of one event to one webhook");
                return Err(Error::refused(409, "too_many_redeliveries", detail));
            }
            note = Some(resends::add(app, generation, &delivery, earlier, None));
        }
        if let Some(started) = start(app, actor, delivery.clone(), note).await? {
            return Ok(started);
        }
        contention.pause(app).await?;
    }
}

/// Makes a waiting retry due, even if its receiver is down. Returns whether there was one.
pub fn retry_now(app: &App, webhook: &Webhook, delivery: &mut Delivery) -> bool {
    let is_waiting = delivery.scheduled_at().is_some() && deliveries::claimed_until(app, delivery).is_none();
    if is_waiting && delivery.is_pending() {
        (delivery.retry_now, delivery.section) = (true, Some(section_for_now(webhook, delivery.origin)));
    }
    is_waiting && delivery.is_pending()
}

fn section_for_now(webhook: &Webhook, origin: Origin) -> Section {
    if webhook.ordered && origin == Origin::Manual { Section::Copies } else { Section::Sequence }
}

/// Fails a pending delivery. One whose request is under way stays pending until that ends.
pub async fn cancel(app: &App, actor: Actor<'_>, id: &str) -> Result<Delivery> {
    let (tenant, current) = (actor.tenant.reference(), find(app, actor, id).await?);
    let cancel = |delivery: &mut Delivery| deliveries::end_when_unclaimed(app, delivery, Ending::Cancelled);
    let delivery = deliveries::update(app, &tenant, By::Caller, current, cancel).await?.delivery.value;
    if delivery.ending != Some(Ending::Cancelled) {
        return Err(Error::refused(409, "delivery_finished", "this delivery has already ended"));
    }
    Ok(delivery)
}

/// A test goes by a message of its own, so that it never waits behind the backlog.
fn copy(app: &App, webhook: &Webhook, event: EventRef) -> Delivery {
    let key = DeliveryKey::extra(webhook.number, app.now(), app.random().bits(64));
    let section = (!event.is_test()).then(|| section_for_now(webhook, Origin::Manual));
    Delivery { origin: Origin::Manual, section, ..webhook.new_delivery(key, event, app.now()) }
}

/// `None` if the condition of `also` failed.
async fn start(
    app: &App,
    actor: Actor<'_>,
    delivery: Delivery,
    also: Option<Write>,
) -> Result<Option<Delivery>> {
    let tenant = actor.tenant.reference();
    let task = match delivery.section {
        Some(_) => Task::Changed { webhook: delivery.webhook() },
        None => Task::Deliver(DeliveryRef::of(&delivery)),
    };
    let writes = also.into_iter().chain([outbox::task(app, &tenant, task)]).collect();
    let unsaved = Stored::unsaved(delivery);
    Ok(deliveries::save(app, &tenant, unsaved.before(), unsaved.value, writes)
        .await?
        .map(|saved| saved.value))
}
