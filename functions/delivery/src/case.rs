//! Loading all that bears on one delivery, and carrying out the decisions that need no request.

use hookwell_shared::domain::backlog::Section;
use hookwell_shared::domain::decide::{self, Action, Conditions, Details};
use hookwell_shared::domain::delivery::{Delivery, Ending};
use hookwell_shared::domain::task::DeliveryRef;
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::ports::Key;
use hookwell_shared::store::log::Logged;
use hookwell_shared::store::table::Fetched;
use hookwell_shared::store::webhook_state::WebhookState;
use hookwell_shared::store::{Stored, deliveries, layout, profiles};
use hookwell_shared::{App, Error, Result};

use crate::health;

pub struct Case {
    pub tenant: TenantRef,
    pub state: WebhookState,
    /// Unsaved if its message is still all that there is of it.
    pub delivery: Stored<Delivery>,
    /// `None` if it has expired.
    pub event: Option<Logged>,
}

impl Case {
    pub fn keys(tenant: &TenantRef, delivery: &DeliveryRef) -> impl Iterator<Item = Key> + use<> {
        let own = [
            layout::event(tenant.generation, &delivery.event),
            layout::delivery(tenant.generation, delivery.key),
        ];
        WebhookState::keys(tenant, &delivery.webhook()).into_iter().chain(own)
    }

    /// `None` if the tenant has been erased.
    pub async fn load(app: &App, tenant: &TenantRef, delivery: &DeliveryRef) -> Result<Option<Self>> {
        Self::within(app, &Fetched::read(app, Self::keys(tenant, delivery)).await?, tenant, delivery).await
    }

    /// The same, from a read that had its `keys`.
    pub async fn within(
        app: &App,
        fetched: &Fetched,
        tenant: &TenantRef,
        named: &DeliveryRef,
    ) -> Result<Option<Self>> {
        let Some(state) = WebhookState::within(app, fetched, tenant, &named.webhook()).await? else {
            return Ok(None);
        };
        let event = fetched.item(&layout::event(tenant.generation, &named.event));
        if event.is_none() && app.now() < named.event.expires_at {
            // A test's event is written in one transaction with its message, and may be seen later.
            return Err(Error::Contended);
        }
        let event = event.map(|item| Logged::decode(app, item)).transpose()?.flatten();
        let mut delivery =
            fetched.get(&layout::delivery(tenant.generation, named.key))?.unwrap_or_else(|| {
                Stored::unsaved(state.webhook.new_delivery(named.key, named.event.clone(), app.now()))
            });
        if delivery.section.is_none() {
            delivery.value.payload_bytes = event.as_ref().map_or(0, Logged::payload_bytes);
        }
        let event = event.filter(|logged| !logged.has_expired(app));
        Ok(Some(Self { tenant: tenant.clone(), state, delivery, event }))
    }

    pub fn decide(&self, app: &App, conditions: Conditions) -> Action {
        let of_event = self
            .event
            .as_ref()
            .map_or(Some(Ending::EventExpired), |it| it.erased.then_some(Ending::EventErased));
        let claimed_until = deliveries::claimed_until(app, &self.delivery);
        let details = Details { claimed_until, ending: self.delivery.due_ending().or(of_event) };
        decide::decide(&self.delivery.entry(), details, conditions, app.now())
    }

    /// `None` if its record has changed since it was loaded.
    pub async fn save(
        &self,
        app: &App,
        change: impl FnOnce(&mut Delivery),
    ) -> Result<Option<Stored<Delivery>>> {
        let mut delivery = self.delivery.value.clone();
        change(&mut delivery);
        deliveries::save(app, &self.tenant, self.delivery.before(), delivery, Vec::new()).await
    }

    /// `None` if what it was decided on has changed.
    pub async fn end(&self, app: &App, ending: Ending) -> Result<Option<Stored<Delivery>>> {
        let is_owed = matches!(ending, Ending::WebhookInactive | Ending::InternalError);
        if is_owed && !health::note_unsent(app, &self.tenant, &self.state, self.delivery.event.seq).await? {
            return Ok(None);
        }
        self.save(app, |delivery| delivery.end(ending, app.now())).await
    }

    pub async fn file(&self, app: &App, section: Section) -> Result<Option<Stored<Delivery>>> {
        let (webhook, delivery) = (&self.state.webhook, &self.delivery);
        let schedule_ends_at = match section {
            Section::Held if delivery.schedule_ends_at.is_none() => {
                let schedule = webhook.retry(&*profiles::of(app, webhook).await?);
                let started_at = delivery.started_at(webhook.paused_in_all(app.now()), app.now());
                Some(schedule.last_attempt(delivery.attempts.len(), started_at, delivery.entry().due()))
            }
            Section::Held | Section::Schedule => delivery.schedule_ends_at,
            // A pause must not use up its schedule, and an ordered webhook's is exact.
            Section::Sequence | Section::Copies => None,
        };
        self.save(app, |delivery| {
            (delivery.section, delivery.schedule_ends_at) = (Some(section), schedule_ends_at)
        })
        .await
    }
}
