//! Turns the table's change feed into queue messages.
//!
//! The feed may repeat or reorder items, which is harmless since a delivery's key follows from its event
//! and webhook.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::job::Job;
use hookwell_shared::domain::runner::CURSOR_STEP;
use hookwell_shared::domain::task::{DeliveryRef, Envelope, Task};
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::ports::Item;
use hookwell_shared::store::log::Logged;
use hookwell_shared::store::matching::{self, Rule};
use hookwell_shared::store::{decode, jobs, layout, table, webhooks};
use hookwell_shared::{App, Result, mark, work};

/// Handles newly created items, and returns the indices of those that must come again.
///
/// The stream is replayed from the first item that fails, so nothing is queued for any after that.
pub async fn handle(app: &App, items: Vec<Item>) -> Vec<usize> {
    let mut done = items.len();
    let mut fail = |index: usize, error| {
        mark!("a stream record fails");
        app.report(&error);
        done = done.min(index);
    };
    let mut messages = Vec::new();
    let mut logs: BTreeMap<Generation, (Vec<usize>, Vec<Logged>)> = BTreeMap::new();
    for (index, item) in items.iter().enumerate() {
        let read = match layout::log_owner(&item.key) {
            Some(generation) => Logged::decode(app, item).map(|logged| {
                logs.entry(generation).or_default().extend(logged.map(|logged| (index, logged)))
            }),
            None => carried_message(app, item).map(|message| messages.extend(message.map(|it| (index, it)))),
        };
        read.unwrap_or_else(|error| fail(index, error));
    }
    let plans =
        join_all(logs.iter().map(|(generation, (indices, events))| plan(app, *generation, indices, events)));
    for (plan, (indices, _)) in plans.await.into_iter().zip(logs.values()) {
        plan.map(|plan| messages.extend(plan)).unwrap_or_else(|error| fail(indices[0], error));
    }

    // All tenants' messages go together, since the queue bills by the batch.
    let messages = messages.into_iter().filter(|(index, _)| *index < done).map(|(_, message)| message);
    if let Err(error) = work::send(app, messages.collect::<Vec<_>>()).await {
        app.report(&error);
        return (0..items.len()).collect();
    }
    // One that stays is only forwarded again by `repair`.
    let forwarded = items[..done].iter().map(|item| item.key.clone()).filter(layout::is_outbox);
    table::delete_all(app, forwarded.collect::<Vec<_>>()).await.unwrap_or_else(|error| app.report(&error));
    (done..items.len()).collect()
}

/// The message that an outbox item holds, or that starts a job.
fn carried_message(app: &App, item: &Item) -> Result<Option<Envelope>> {
    if layout::is_job(&item.key) {
        return Ok(jobs::next_step(app, &decode::<Job>(item)?.value));
    }
    layout::is_outbox(&item.key).then(|| Ok(decode(item)?.value)).transpose()
}

/// The messages for some events of one tenant, each with the index of the item that it is for.
async fn plan(
    app: &App,
    generation: Generation,
    indices: &[usize],
    events: &[Logged],
) -> Result<Vec<(usize, Envelope)>> {
    let Some(&first) = indices.first() else { return Ok(Vec::new()) };
    let (webhooks, connections) = webhooks::subscribers(app, generation).await?;
    let for_webhook = |webhook: &Webhook, task| {
        work::envelope(app, &TenantRef { id: webhook.tenant.clone(), generation }, task)
    };

    let mut messages = Vec::new();
    for (logged, webhook) in matching::matches(app, generation, events, &webhooks, Rule::AsPublished).await? {
        let index = events.element_offset(logged).map_or(first, |place| indices[place]);
        messages.push((
            index,
            for_webhook(webhook, Task::Deliver(DeliveryRef::first(webhook.reference(), &logged.event))),
        ));
    }
    if events.iter().any(|logged| logged.event.seq.is_multiple_of(CURSOR_STEP)) {
        let ordered = webhooks.iter().filter(|webhook| webhook.ordered);
        messages.extend(ordered.map(|webhook| (first, for_webhook(webhook, Task::run(webhook.reference())))));
    }
    let owner = TenantRef { generation, ..TenantRef::none() };
    messages.extend(Task::pushes(&connections, false).map(|push| (first, work::envelope(app, &owner, push))));
    Ok(messages)
}
