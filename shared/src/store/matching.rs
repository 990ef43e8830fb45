//! Which events are for which webhooks. Read the events first and the webhooks second: an edit that the
//! second read misses then holds only for later events.

use std::time::Duration;

use super::log::Logged;
use super::{filters, layout, table};
use crate::domain::ids::Generation;
use crate::domain::matching::Matching;
use crate::domain::webhook::Webhook;
use crate::ports::{Condition, Item, Range};
use crate::{App, Result, mark};

/// The change feed keeps nothing longer, so an older event that has no delivery yet is waiting for `repair`.
pub(super) const FAN_OUT_HORIZON: Duration = Duration::from_secs(86_400);

/// Which of a webhook's settings to match by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    /// Those under which the event was published.
    AsPublished,
    /// The same, but a version up to this one counts even if it was inactive.
    Resumed { last_version: u32 },
    /// The present ones.
    AsNow,
}

/// Keeps a version that is about to be replaced, for as long as its events last or fan-out may meet them.
pub(super) async fn keep(app: &App, generation: Generation, webhook: u32, old: &Matching) -> Result<()> {
    let Some(after) = old.after else { return Ok(()) };
    let item = Item::of(app, layout::earlier_matching(generation, webhook, after, old.version), old);
    table::put(
        app,
        item.expiring(app, app.now() + app.settings.retention + FAN_OUT_HORIZON),
        Condition::Always,
    )
    .await
    .map(drop)
}

/// In the order of `events`. A payload is read once, and only for a filter.
pub async fn matches<'a>(
    app: &App,
    generation: Generation,
    events: &'a [Logged],
    webhooks: &'a [Webhook],
    rule: Rule,
) -> Result<Vec<(&'a Logged, &'a Webhook)>> {
    let seqs = events.iter().map(|logged| logged.event.seq);
    let (Some(first), Some(last)) = (seqs.clone().min(), seqs.max()) else { return Ok(Vec::new()) };
    let earlier = webhooks.iter().map(|webhook| async move {
        let is_enough =
            rule == Rule::AsNow || webhook.matching.had_begun_at(first) || last <= webhook.created_seq;
        if is_enough {
            Ok(Vec::new())
        } else {
            earlier_versions(app, generation, webhook.number, first, last).await
        }
    });
    let earlier = table::concurrently(earlier.collect()).await?;

    let mut found = Vec::new();
    for logged in events {
        let seq = logged.event.seq;
        let candidates = webhooks.iter().zip(&earlier).filter_map(|(webhook, earlier)| {
            let mut versions = [&webhook.matching].into_iter().chain(earlier);
            let version = match rule {
                Rule::AsPublished => versions.find(|it| it.had_begun_at(seq)).filter(|it| it.active),
                Rule::Resumed { last_version } => versions
                    .find(|it| it.had_begun_at(seq))
                    .filter(|it| it.active || it.version <= last_version),
                Rule::AsNow => versions.next().filter(|_| seq > webhook.created_seq),
            };
            version.filter(|version| version.subscribes_to(&logged.event)).map(|version| (webhook, version))
        });
        let passing = filters::passing(app, generation, logged, candidates.collect()).await?;
        found.extend(passing.into_iter().map(|webhook| (logged, webhook)));
    }
    Ok(found)
}

/// Those that held for the events from `first` to `last`, newest first.
async fn earlier_versions(
    app: &App,
    generation: Generation,
    webhook: u32,
    first: u64,
    last: u64,
) -> Result<Vec<Matching>> {
    mark!("an event is matched by an earlier version");
    let key = |after, version| layout::earlier_matching(generation, webhook, after, version);
    let mut range = Range::between(key(0, 0), key(last - 1, u32::MAX), 4).descending();
    loop {
        let versions = table::query::<Matching>(app, &range).await?;
        if versions.len() < range.limit || versions.iter().any(|version| version.had_begun_at(first)) {
            return Ok(versions.into_iter().map(|version| version.value).collect());
        }
        range.limit *= 8;
    }
}
