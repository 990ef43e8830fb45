//! Claims, which make a caller's `eventId` the tenant's only one, and lead to its event.
//!
//! A claim can be written before its event, so it counts only once its slot holds one.

use std::collections::HashSet;
use std::slice;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::counter::Stamp;
use super::read::is_worth_waiting;
use super::slot::{self, Logged};
use crate::domain::event::Event;
use crate::domain::ids::Generation;
use crate::ports::{Condition, Item, Write};
use crate::store::layout;
use crate::store::table::{self, Fetched};
use crate::time::Timestamp;
use crate::{App, Result, mark};

/// How long a repeat waits for the first try's event. Sealing early is safe: it costs that try its number.
const GRACE: Duration = Duration::from_millis(750);

#[derive(Serialize, Deserialize)]
pub(super) struct Claim {
    pub seq: u64,
    pub at: Timestamp,
    pub until: Timestamp,
    pub fingerprint: String,
    /// In the claim that stands for an `Idempotency-Key`: the fingerprint of that whole request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

impl Claim {
    pub fn has_expired(&self, app: &App) -> bool {
        self.stamp().has_expired(app)
    }

    fn stamp(&self) -> Stamp {
        Stamp { at: self.at, until: self.until }
    }

    pub fn of(event: &Event, fingerprint: String) -> Self {
        Self { seq: event.seq, at: event.created_at, until: event.expires_at, fingerprint, request: None }
    }

    pub fn put(&self, app: &App, generation: Generation, id: &str, condition: Condition) -> Write {
        Write::Put(Item::of(app, layout::claim(generation, id), self).expiring(app, self.until), condition)
    }
}

/// The numbers of the claims that count. The others never will, since their slots are sealed or have expired.
/// `None` while a publisher may be about to fill one.
pub(super) async fn settle(
    app: &App,
    generation: Generation,
    claims: &[Claim],
) -> Result<Option<HashSet<u64>>> {
    let claims: Vec<_> = claims.iter().filter(|claim| !claim.has_expired(app)).collect();
    let key = |claim: &Claim| layout::slot(generation, claim.seq);
    let slots = Fetched::read(app, claims.iter().map(|claim| key(claim)).collect::<Vec<_>>()).await?;
    let (mut filled, mut sealing) = (HashSet::new(), Vec::new());
    for claim in claims {
        match slots.item(&key(claim)) {
            Some(item) => filled.extend(Logged::decode(app, item)?.map(|_| claim.seq)),
            None if is_worth_waiting(app, claim.at, GRACE) => return Ok(None),
            None => {
                sealing.push(slot::seal(app, generation, slice::from_ref(&claim.seq), claim.stamp(), false))
            }
        }
    }
    if sealing.is_empty() {
        return Ok(Some(filled));
    }
    mark!("a claim is found without its event");
    table::concurrently(sealing).await.map(|_| None)
}
