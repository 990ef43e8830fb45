//! The ledger, sorted by webhook, event and delivery.

use std::collections::BTreeMap;
use std::time::Duration;

use super::health::Health;
use super::timing::{retry_due, schedule_end};
use crate::faults::MAX_SKEW;
use crate::ledger::{Alert, Delivery, Event, Ledger, Request, Tenant, Trouble, Webhook};
use crate::spans::{NEVER, Span, Spans};
use crate::template::TEMPLATE;
use crate::world::World;

/// All that concerns one webhook.
pub struct History<'a> {
    pub world: &'a World,
    pub trouble: &'a Trouble,
    pub tenant: &'a Tenant,
    pub webhook: &'a Webhook,
    pub id: &'a str,
    /// Every event of its tenant that was stored, in `seq` order.
    pub events: Vec<EventHistory<'a>>,
    /// When it may have been inactive, disabled, deleted or not yet made.
    pub stopped: Spans,
    pub health: Health,
    pub alerts: &'a [Alert],
}

pub struct EventHistory<'a> {
    pub seq: u64,
    pub event: &'a Event,
    /// In the order of their first requests. Those with none come last.
    pub deliveries: Vec<DeliveryHistory<'a>>,
}

#[derive(Default)]
pub struct DeliveryHistory<'a> {
    /// As the API last showed it.
    pub listed: Option<&'a Delivery>,
    pub requests: Vec<&'a Request>,
}

impl<'a> History<'a> {
    pub fn new(world: &'a World, ledger: &'a Ledger, webhook: &'a Webhook) -> Self {
        let tenant = &ledger.tenants[webhook.tenant];
        let mut deliveries = BTreeMap::<u64, BTreeMap<&str, DeliveryHistory>>::new();
        for listed in tenant.deliveries.values().filter(|listed| listed.webhook_id == webhook.id) {
            deliveries.entry(listed.seq).or_default().entry(&listed.id).or_default().listed = Some(listed);
        }
        for request in &webhook.requests {
            let of_event = deliveries.entry(ledger.events[request.n].seq.unwrap()).or_default();
            of_event.entry(&request.delivery).or_default().requests.push(request);
        }
        let history_of = |event: &'a Event| {
            let seq = event.seq.filter(|_| event.tenant == webhook.tenant)?;
            let mut deliveries: Vec<_> = deliveries.remove(&seq).unwrap_or_default().into_values().collect();
            deliveries.sort_by_key(DeliveryHistory::began_at);
            Some(EventHistory { seq, event, deliveries })
        };
        let mut events: Vec<_> = ledger.events.iter().filter_map(history_of).collect();
        events.sort_by_key(|event| event.seq);
        let health = Health::new(world, &ledger.trouble, webhook);
        let stopped = webhook.maybe(|settings| !settings.active).or(&health.maybe_disabled);
        Self {
            world,
            trouble: &ledger.trouble,
            tenant,
            webhook,
            id: &webhook.id,
            events,
            stopped,
            health,
            alerts: &ledger.alerts,
        }
    }

    /// Whether the webhook surely wanted the event while it was published. Only one that raced a change is
    /// neither owed nor unwanted.
    pub fn is_owed(&self, event: &Event) -> bool {
        // A filter cannot match a payload that is gone.
        let is_readable = event.erased.is_none() && !self.may_expire_in_trouble(event);
        let mut settings = self.webhook.settings_in(&event.published);
        // Neither a deleted webhook nor an expired event is left to say that the two matched.
        let is_deleted = self.webhook.changes.iter().any(|change| !change.settings.exists);
        let is_forgotten = is_deleted && self.may_expire_in_trouble(event);
        !self.stopped.touch(&event.published)
            && !is_forgotten
            && settings.all(|settings| settings.matches(event) && (is_readable || settings.colour.is_none()))
    }

    fn may_expire_in_trouble(&self, event: &Event) -> bool {
        self.trouble.delays.cover(&(event.published.end..self.expiry(event).start))
    }

    pub fn expiry(&self, event: &Event) -> Span {
        let retention = self.world.shape.retention;
        event.published.start + retention - 2 * MAX_SKEW..event.published.end + retention + 2 * MAX_SKEW
    }

    /// The first moment at which something may have ended the event's delivery without a request, if that
    /// was made at `from`. `NEVER` if nothing did.
    pub fn cut_short_at(&self, event: &EventHistory, from: Duration) -> Duration {
        let cancels = self.webhook.cancels.iter().filter(|(seq, _)| *seq == event.seq);
        let erasure = self.tenant.erasure.as_ref().filter(|erasure| !erasure.drains);
        let calls =
            cancels.map(|(_, call)| call).chain(&event.event.erased).chain(erasure.map(|one| &one.call));
        let expiry = Some(self.expiry(event.event).start).filter(|expiry| *expiry < self.world.now());
        let others = [self.stopped.first_from(from), self.world.faults.hopeless_from()];
        calls.map(|call| call.start).chain(expiry).chain(others).min().unwrap()
    }

    /// Whether the delivery's requests are reason enough for it to have ended.
    pub fn ran_its_course(&self, delivery: &DeliveryHistory) -> bool {
        let mut requests = delivery.requests.iter().enumerate();
        requests.any(|(index, request)| {
            retry_due(self.webhook, request).is_none()
                || index > 0 && self.may_be_last_of_a_hold(&delivery.requests[..=index])
        })
    }

    /// While a receiver is down, a delivery's last attempt comes when its schedule would have ended.
    pub fn may_be_last_of_a_hold(&self, requests: &[&Request]) -> bool {
        let (last, earlier) = requests.split_last().unwrap();
        let ends = earlier.iter().map(|request| schedule_end(self.webhook, request).start);
        let is_past_the_end = ends.min().is_some_and(|end| last.during.end + 2 * MAX_SKEW >= end);
        self.health.maybe_down.touch(&(requests[0].during.start..last.during.end))
            && (is_past_the_end || self.world.faults.clock_step().is_some())
    }

    /// A step of the clocks can end a lease while its holder is still at work.
    pub fn met_a_clock_step(&self, request: &Request) -> bool {
        let Span { start, end } = request.during;
        self.world.faults.clock_steps_in(&(start.saturating_sub(TEMPLATE.timeout)..end + TEMPLATE.timeout))
    }

    /// Whether a fault touched this very request, so that Hookwell may not know how it ended.
    pub fn may_be_unrecorded(&self, request: &Request) -> bool {
        self.trouble.may_have_lost(request) || self.met_a_clock_step(request)
    }
}

impl<'a> EventHistory<'a> {
    pub fn requests(&self) -> impl Iterator<Item = &'a Request> {
        self.deliveries.iter().flat_map(|delivery| delivery.requests.iter().copied())
    }

    /// The start of its first request from this time on, or `NEVER`.
    pub fn first_request_from(&self, from: Duration) -> Duration {
        self.requests()
            .map(|request| request.during.start)
            .filter(|start| *start >= from)
            .min()
            .unwrap_or(NEVER)
    }
}

impl DeliveryHistory<'_> {
    pub fn began_at(&self) -> Duration {
        self.requests.first().map_or(NEVER, |request| request.during.start)
    }
}
