//! Holding an event's payload against webhooks' filters.

use std::sync::Arc;

use super::log::Logged;
use super::{decode, format_1, layout};
use crate::caches::Verdicts;
use crate::domain::filter::Values;
use crate::domain::ids::Generation;
use crate::domain::matching::Matching;
use crate::domain::webhook::Webhook;
use crate::ports::Range;
use crate::{App, Error, Result};

/// From this size, parsing a payload can cost more than reading the tenant's webhooks.
const LARGE_BYTES: usize = 32 << 10;
/// No tenant has more.
const WEBHOOKS: usize = 100;

/// The webhooks whose filter lets the event through. The payload is read only for a filter.
pub(super) async fn passing<'a>(
    app: &App,
    generation: Generation,
    logged: &Logged,
    candidates: Vec<(&'a Webhook, &Matching)>,
) -> Result<Vec<&'a Webhook>> {
    let filtered = || candidates.iter().filter(|(_, version)| !version.filter.is_empty());
    let is_worth_sharing = logged.payload_bytes() > LARGE_BYTES && filtered().any(|(it, _)| it.ordered);
    let known = match is_worth_sharing && !logged.erased {
        true => shared_verdicts(app, generation, logged).await?,
        false => Arc::default(),
    };
    let verdict =
        |webhook: &Webhook, version: &Matching| known.get(&(webhook.number, version.version)).copied();

    let needs_payload = filtered().any(|(webhook, version)| verdict(webhook, version).is_none());
    let data = if needs_payload { logged.payload(app, generation).await? } else { None }.unwrap_or_default();
    let mut values = Values::of_payload(&data);
    let passing = candidates.into_iter().filter(|(webhook, version)| {
        verdict(webhook, version).unwrap_or_else(|| version.filter.matches(&mut values))
    });
    Ok(passing.map(|(webhook, _)| webhook).collect())
}

/// Each ordered webhook's runner reads the log for itself, so the first to meet a large payload parses it
/// for all of its tenant's webhooks.
async fn shared_verdicts(app: &App, generation: Generation, logged: &Logged) -> Result<Arc<Verdicts>> {
    let judge_all = async {
        let range = Range::prefixed(layout::home(generation), layout::WEBHOOKS, WEBHOOKS);
        let items = app.ports.table.query(&range).await?;
        let data = logged.payload(app, generation).await?.unwrap_or_default();
        let mut values = Values::of_payload(&data);
        // One that is left out is judged when it asks.
        let current = items.iter().filter(|item| !format_1::is_its_format(item));
        let webhooks = current.filter_map(|item| decode::<Webhook>(item).ok());
        let verdicts =
            webhooks.map(|it| ((it.number, it.matching.version), it.matching.filter.matches(&mut values)));
        Ok::<_, Error>(Arc::new(verdicts.collect()))
    };
    app.caches.verdicts.get_or_insert_async(&(generation, logged.event.seq), judge_all).await
}
