//! The records of format 1 that have changed since. All its others read as they are.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::table::{self, ALL};
use super::{backlog, decode, health, jobs, layout, matching};
use crate::domain::filter::Filter;
use crate::domain::health::{Health, Streak};
use crate::domain::ids::Generation;
use crate::domain::job::Work;
use crate::domain::matching::Matching;
use crate::domain::pattern::Pattern;
use crate::domain::task::{DeliveryRef, Envelope};
use crate::domain::tenant::TenantRef;
use crate::domain::webhook::Webhook;
use crate::ports::{Condition, Item, Key, Range, Write};
use crate::time::Timestamp;
use crate::{App, Result};

/// Held the message of each erasure that had not finished.
const ERASURES: &str = "erasures";

pub(super) fn is_its_format(item: &Item) -> bool {
    item.body.first() == Some(&1)
}

/// The fields that a webhook no longer has.
#[derive(Default, Deserialize)]
#[serde(default)]
struct OldFields {
    active: bool,
    patterns: Vec<Pattern>,
    /// For each of `patterns`, the `seq` after which it is known to have matched.
    matching_since: Vec<u64>,
    filter: Filter,
    /// The filter before this one, and its last `seq`.
    earlier_filter: Option<(u64, Filter)>,
    /// Where it began to read the log in order.
    line_seq: u64,
    stopped_at: Option<Timestamp>,
    health: OldHealth,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldHealth {
    failing_since: Option<Timestamp>,
    slow: bool,
}

impl OldFields {
    /// Oldest first, and never none.
    fn versions(&self, created_seq: u64) -> Vec<Matching> {
        let refiltered = self.earlier_filter.as_ref().map(|(until, _)| *until);
        let changes = self.matching_since.iter().copied().chain(refiltered).chain([created_seq]);
        let changes: BTreeSet<_> = changes.map(|seq| seq.max(created_seq)).collect();
        let version = |(version, after): (u32, u64)| {
            let dated = self.patterns.iter().zip(&self.matching_since);
            let patterns = dated.filter(|(_, since)| **since <= after).map(|(pattern, _)| pattern.clone());
            let earlier = self.earlier_filter.as_ref().filter(|(until, _)| after < *until);
            let filter = earlier.map_or(&self.filter, |(_, filter)| filter).clone();
            Matching {
                version,
                after: Some(after),
                active: self.active,
                patterns: patterns.collect(),
                filter,
                channels: Vec::new(),
            }
        };
        (0..).zip(changes).map(version).collect()
    }
}

/// Rewrites a webhook in today's format, unless someone else does so first.
pub(super) async fn upgrade_webhook(app: &App, generation: Generation, item: &Item) -> Result<()> {
    let (old, mut webhook) = (decode::<OldFields>(item)?, decode::<Webhook>(item)?.value);
    let mut versions = old.versions(webhook.created_seq);
    webhook.matching = versions.pop().unwrap_or_default();
    for version in &versions {
        matching::keep(app, generation, webhook.number, version).await?;
    }
    let (failing_since, slow) = (old.health.failing_since, old.health.slow);
    let streak = failing_since.map(|since| Streak { since, paused_before: 0 });
    let alerted = streak.is_some() && old.active;
    let stopped_at = (!old.active).then(|| old.stopped_at.unwrap_or(webhook.created_at));
    let unsuccessful_since = failing_since.into_iter().chain(stopped_at).min();
    let owed_from = unsuccessful_since.map(|_| webhook.created_seq + 1);
    let health = Health { unsuccessful_since, owed_from, streak, alerted, slow, ..Health::default() };
    if health != Health::default() {
        table::commit(app, vec![health::put(app, generation, webhook.number, &health, Condition::Absent)])
            .await?;
    }
    webhook.stopped_seq = stopped_at.map(|_| webhook.created_seq);

    let progress = Key::new(layout::workspace(generation, webhook.number), "progress");
    let admitted = table::get::<Value>(app, progress).await?.and_then(|it| it["state"]["admitted"].as_u64());
    webhook.cursor_from =
        if webhook.ordered { old.line_seq.max(admitted.unwrap_or(0)) } else { webhook.created_seq };
    let mut writes = Vec::new();
    if backlog::waiting(app, generation, webhook.number).await?.0 > 0
        || !tickets(app, generation, webhook.number, 1).await?.is_empty()
    {
        let tenant = TenantRef { id: webhook.tenant.clone(), generation };
        let job = jobs::internal(app, &tenant, Work::Upgrade { webhook: webhook.reference(), before: None });
        webhook.recoveries.push(job.id);
        writes.push(jobs::start(app, &job));
    }
    writes.push(Write::Put(Item::of(app, item.key.clone(), &webhook), old.condition));
    table::commit(app, writes).await.map(drop)
}

/// A ticket stood for a delivery that waited its turn at an ordered or rate-limited webhook.
pub async fn tickets(
    app: &App,
    generation: Generation,
    webhook: u32,
    limit: usize,
) -> Result<Vec<(Key, DeliveryRef)>> {
    let mut tickets = Vec::new();
    for prefix in ["front/", "back/"] {
        let range = Range::prefixed(layout::workspace(generation, webhook), prefix, limit);
        for item in app.ports.table.query(&range).await? {
            tickets.push((item.key.clone(), decode(&item)?.value));
        }
    }
    Ok(tickets)
}

pub async fn unfinished_erasures(app: &App) -> Result<Vec<Envelope>> {
    let stored = table::query(app, &Range::prefixed(ERASURES, "", ALL)).await?;
    Ok(stored.into_iter().map(|envelope| envelope.value).collect())
}

pub fn forget_erasure(generation: Generation) -> Write {
    Write::Delete(Key::new(ERASURES, generation.to_string()), Condition::Always)
}
