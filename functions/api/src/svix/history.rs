//! How messages have fared at endpoints.

use std::time::Duration;

use hookwell_shared::Result;
use hookwell_shared::domain::delivery::{self, Delivery};
use hookwell_shared::domain::ids::DeliveryKey;
use hookwell_shared::domain::svix;
use hookwell_shared::store::{deliveries, table};
use hookwell_shared::time::Timestamp;
use serde::Serialize;

use super::endpoints::{self, Endpoint};
use super::messages::{self, Message};
use super::paging::{List, Walk};
use super::query::Query;
use super::scan::{self, Scan};
use super::selection::Selection;
use super::status::Status;
use crate::call::Call;
use crate::routes::{Reply, ok};

const STATS_PERIOD: Duration = Duration::from_secs(28 * 86_400);
/// Nothing keeps running totals, so statistics count no more deliveries than this.
const MAX_COUNTED: usize = 10_000;

/// A message or an endpoint, with how it stands between the two.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WithOutcome<T> {
    #[serde(flatten)]
    subject: T,
    #[serde(flatten)]
    status: Status,
    next_attempt: Option<String>,
}

impl<T> WithOutcome<T> {
    fn of(subject: T, latest: &Delivery, is_expanded: bool) -> Self {
        let next_attempt = latest.scheduled_at().filter(|_| latest.is_pending()).map(|time| time.to_string());
        Self { subject, status: Status::of_delivery(latest).shown(is_expanded), next_attempt }
    }
}

/// Of an event's deliveries to one webhook, the one that speaks for all: a success, or else the latest.
async fn deciding(call: &Call, first: DeliveryKey) -> Result<Option<Delivery>> {
    let all = deliveries::history(&call.app, call.generation(), first).await?.deliveries;
    Ok(all.into_iter().map(|it| it.value).max_by_key(|it| it.status == delivery::Status::Delivered))
}

/// The same, given the first of them. Only a failure can have been overtaken.
async fn deciding_after(call: &Call, first: &Delivery) -> Result<Delivery> {
    let mut later = None;
    if first.status == delivery::Status::Failed && !first.event.is_test() {
        later = deciding(call, DeliveryKey { serial: first.event.seq, ..first.key }).await?;
    }
    Ok(later.unwrap_or_else(|| first.clone()))
}

pub async fn endpoints_of_message(call: Call) -> Reply<List<WithOutcome<Endpoint>>> {
    let mut query = Query::of(&call);
    let (walk, is_expanded) = (Walk::ordered(&mut query, false)?, query.flag("expanded_statuses", false)?);
    query.finish()?;
    let (event, webhooks) = (messages::find(&call).await?.event, endpoints::remaining(&call, &walk).await?);
    let outcomes = webhooks.iter().map(|webhook| deciding(&call, event.delivery_key(webhook.number)));
    let outcomes = table::concurrently(outcomes.collect()).await?;
    let mut page = walk.page();
    for (webhook, outcome) in webhooks.into_iter().zip(outcomes) {
        if let Some(latest) = outcome {
            page.push(webhook.number.to_string(), WithOutcome::of(webhook.into(), &latest, is_expanded), 0);
        }
    }
    ok(page.into_list())
}

pub async fn messages_of_endpoint(call: Call) -> Reply<List<WithOutcome<Message>>> {
    let mut query = Query::of(&call);
    let (wanted, is_expanded) = (Status::asked(&mut query)?, query.flag("expanded_statuses", false)?);
    let (selection, webhook) = (Selection::from_rest(query)?, endpoints::find(&call).await?);
    let (walk, generation) = (&selection.walk, call.generation());
    let past = walk.past(|id| svix::attempt_at(generation, id))?.map(|(delivery, _)| delivery);
    let is_wanted =
        |it: &Delivery| wanted.is_none_or(|wanted| wanted == Status::of_delivery(it).shown(is_expanded));

    let (mut scan, mut page) = (Scan::of(&call, webhook.number, &selection, past), walk.page());
    while !page.is_full()
        && let Some(mut firsts) = scan.next().await?
    {
        firsts.retain(|it| {
            it.redelivery_of.is_none()
                && walk.is_beyond(&it.key, past.as_ref())
                && selection.takes_time(it.key.created_at)
                && selection.takes_type(&it.event.name)
        });
        let latest = table::concurrently(firsts.iter().map(|it| deciding_after(&call, it)).collect()).await?;
        let (keys, latest): (Vec<_>, Vec<_>) =
            firsts.iter().map(|first| first.key).zip(latest).filter(|(_, latest)| is_wanted(latest)).unzip();
        let mut events = scan::events_of(&call, &latest).await?;
        for (key, latest) in keys.into_iter().zip(latest) {
            if let Some(logged) =
                events.remove(&latest.event.id).filter(|it| selection.takes_event(&it.event))
            {
                let bytes = if selection.with_content { logged.payload_bytes() } else { 0 };
                page.push(svix::attempt_id(generation, key, 0), (logged, latest), bytes);
            }
        }
    }
    scan.end(&mut page);

    let rows = page.take_rows();
    let events: Vec<_> = rows.iter().map(|(logged, _)| logged).collect();
    let messages = Message::of_all(&call, &events, selection.with_content).await?.into_iter().zip(&rows);
    ok(page.showing(
        messages.map(|(message, (_, latest))| WithOutcome::of(message, latest, is_expanded)).collect(),
    ))
}

/// `success` and `fail` count attempts, as in Svix's open server. The others count deliveries.
#[derive(Default, Serialize)]
pub struct Stats {
    success: usize,
    fail: usize,
    pending: usize,
    sending: usize,
    canceled: usize,
    /// Older deliveries of the period were left out.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
}

pub async fn stats(call: Call) -> Reply<Stats> {
    let mut query = Query::of(&call);
    let (since, until): (Option<Timestamp>, _) = (query.take("since")?, query.take("until")?);
    query.finish()?;
    let since = since.unwrap_or(until.unwrap_or(call.app.now()) - STATS_PERIOD);
    let mut scan =
        Scan::between(&call, endpoints::find(&call).await?.number, Some(since), until, MAX_COUNTED);
    let mut stats = Stats::default();
    while let Some(found) = scan.next().await? {
        for delivery in found {
            let failures = delivery.attempts.iter().filter(|attempt| attempt.error.is_some()).count();
            stats.fail += failures;
            stats.success += delivery.attempts.len() - failures;
            match Status::of_delivery(&delivery) {
                Status::Pending => stats.pending += 1,
                Status::Sending => stats.sending += 1,
                Status::Canceled => stats.canceled += 1,
                Status::Success | Status::Fail => {}
            }
        }
    }
    ok(Stats { truncated: scan.was_cut_short(), ..stats })
}
