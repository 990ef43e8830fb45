//! Writing events, each once and in the order given.
//!
//! An event costs two writes, the counter and its slot, and one more for its `eventId` and for each tag. Its
//! slot is filled last, or in one transaction with them, and they count for nothing without it.
//!
//! An `Idempotency-Key` gives each event without an `eventId` one that follows from the key. The claim of
//! the first of those ids also stands for the key, and is written with the request's first new event.

use futures_util::future::{join, join3};

use super::chunks::{self, Chunks};
use super::claim::{self, Claim};
use super::counter::{self, Numbers};
use super::slot::{self, Logged};
use super::{find, milestone};
use crate::domain::event::{Draft, Event};
use crate::domain::idempotency::RequestKey;
use crate::domain::ids::{self, Generation};
use crate::ports::{Condition, Item, MAX_TRANSACTION_BYTES, MAX_TRANSACTION_WRITES, Write};
use crate::store::table::{self, Contention, Fetched};
use crate::store::{Reader, decode, layout};
use crate::time::Timestamp;
use crate::{App, Error, Result};

#[derive(Clone, Debug)]
pub struct Receipt {
    pub seq: u64,
    pub event_id: String,
    pub created_at: Timestamp,
    /// It had been stored before, and not under this request's `Idempotency-Key`.
    pub repeat: bool,
}

/// One draft on its way into the log.
struct Entry<'a> {
    draft: &'a Draft,
    /// `None` until its payload has been seen to.
    chunks: Option<Option<Chunks>>,
    claim: Condition,
    /// The request's key, if this entry is to claim it.
    key: Option<(&'a RequestKey, Condition)>,
    receipt: Option<Receipt>,
}

/// Returns a receipt for each draft once all are durable. Their `eventId`s must be distinct. No event is
/// written unless all that `reader` has assumed still holds.
pub async fn append(
    app: &App,
    generation: Generation,
    drafts: &[Draft],
    reader: &Reader,
) -> Result<Vec<Receipt>> {
    append_once(app, generation, drafts, None, reader).await
}

/// The same for a request that may have an `Idempotency-Key`.
pub async fn append_once(
    app: &App,
    generation: Generation,
    drafts: &[Draft],
    key: Option<&RequestKey>,
    reader: &Reader,
) -> Result<Vec<Receipt>> {
    let with_id = |(index, draft): (usize, &Draft)| Draft {
        event_id: draft.event_id.clone().or_else(|| Some(key?.event_id(index))),
        ..draft.clone()
    };
    let drafts: Vec<_> = drafts.iter().enumerate().map(with_id).collect();
    let new = |draft| Entry { draft, chunks: None, claim: Condition::Absent, key: None, receipt: None };
    let mut entries: Vec<_> = drafts.iter().map(new).collect();
    let is_keyed = drafts.iter().any(|draft| draft.event_id.is_some() || !draft.tags.is_empty());
    let (mut unconfirmed, confirmed) = (reader, Reader::fresh());
    let mut contention = Contention::default();
    loop {
        if is_keyed {
            let (holds, repeats) =
                join(unconfirmed.confirm(app), find_repeats(app, generation, &mut entries, key)).await;
            unconfirmed = &confirmed;
            if !holds.and(repeats)? {
                contention.pause(app).await?;
                continue;
            }
        }
        let mut open: Vec<_> = entries.iter_mut().filter(|entry| entry.receipt.is_none()).collect();
        if !open.is_empty() {
            fill_slots(app, generation, &mut open, is_keyed, unconfirmed).await?;
            unconfirmed = &confirmed;
        }
        if entries.iter().all(|entry| entry.receipt.is_some()) {
            return Ok(entries.into_iter().filter_map(|entry| entry.receipt).collect());
        }
        contention.pause(app).await?;
    }
}

/// `false` if it is too early to tell.
async fn find_repeats<'a>(
    app: &App,
    generation: Generation,
    entries: &mut [Entry<'a>],
    key: Option<&'a RequestKey>,
) -> Result<bool> {
    let key_place = key.map(|key| layout::claim(generation, &key.event_id(0)));
    let open = entries.iter().filter(|entry| entry.receipt.is_none());
    let places = open.filter_map(|entry| Some(layout::claim(generation, entry.draft.event_id.as_ref()?)));
    let places: Vec<_> = places.chain(key_place.clone()).collect();
    let claims = Fetched::read(app, places.clone()).await?;
    let found = places.iter().filter_map(|place| claims.item(place)).map(|item| Ok(decode(item)?.value));
    let found = found.collect::<Result<Vec<_>>>()?;
    let Some(filled) = claim::settle(app, generation, &found).await? else { return Ok(false) };

    let key_claim = key_place.map(|place| claims.get::<Claim>(&place)).transpose()?.flatten();
    let key_condition = key_claim.as_ref().map_or(Condition::Absent, |claim| claim.condition);
    let first_try = key_claim.filter(|claim| filled.contains(&claim.seq));
    if let Some((key, first_try)) = key.zip(first_try.as_ref()) {
        key.check_repeats(first_try.request.as_deref().unwrap_or_default())?;
    }

    for entry in entries.iter_mut().filter(|entry| entry.receipt.is_none()) {
        let Some(id) = &entry.draft.event_id else { continue };
        let claim = claims.get::<Claim>(&layout::claim(generation, id))?;
        entry.claim = claim.as_ref().map_or(Condition::Absent, |claim| claim.condition);
        let earlier = match claim {
            Some(claim) if filled.contains(&claim.seq) => claim.value,
            _ => match find::by_generated_id(app, generation, id).await? {
                Some(logged) => implied_claim(app, generation, logged, entry.draft).await?,
                None => continue,
            },
        };
        if let Some(chunks) = entry.chunks.flatten() {
            // A twin won the race, unless the claim is our own from a write that only seemed to fail.
            let winner = find::get_all(app, generation, &[earlier.seq]).await?.pop();
            if winner.is_some_and(|winner| winner.chunks != Some(chunks)) {
                chunks::discard(app, generation, chunks).await?;
            }
        }
        if earlier.fingerprint != entry.draft.fingerprint() {
            let detail =
                format!("eventId: {id:?} was used for event {}, which differs; use a new id", earlier.seq);
            return Err(Error::refused(409, "event_id_conflict", detail));
        }
        let repeat = first_try.as_ref().is_none_or(|first_try| earlier.seq < first_try.seq);
        entry.receipt =
            Some(Receipt { seq: earlier.seq, event_id: id.clone(), created_at: earlier.at, repeat });
    }
    if let Some(first_new) = entries.iter_mut().find(|entry| entry.receipt.is_none()) {
        first_new.key = key.filter(|_| first_try.is_none()).map(|key| (key, key_condition));
    }
    Ok(true)
}

/// What the claim of an event with a generated id would say. An erased payload counts as the same.
async fn implied_claim(app: &App, generation: Generation, logged: Logged, repeat: &Draft) -> Result<Claim> {
    let data = logged.payload(app, generation).await?.unwrap_or_else(|| repeat.data.clone());
    let Event { seq, name, recipients, tags, channels, created_at, expires_at, .. } = logged.event;
    let fingerprint = Draft { name, data, recipients, tags, channels, ..Draft::default() }.fingerprint();
    Ok(Claim { seq, at: created_at, until: expires_at, fingerprint, request: None })
}

/// Takes numbers and fills their slots, as far as it gets. Entries that lost their slots are left open.
async fn fill_slots(
    app: &App,
    generation: Generation,
    entries: &mut [&mut Entry<'_>],
    is_keyed: bool,
    reader: &Reader,
) -> Result<()> {
    let count = entries.len();
    let stowing = entries.iter_mut().filter(|entry| entry.chunks.is_none()).map(|entry| async {
        entry.chunks = Some(chunks::stow(app, generation, &entry.draft.data).await?);
        Ok(())
    });
    let stowing = table::concurrently(stowing.collect());
    let (numbers, stowed, holds) =
        join3(counter::take(app, generation, count), stowing, reader.confirm(app)).await;
    let mut outcome = holds.and(stowed.map(drop));
    if outcome.is_err() || numbers.is_err() {
        // The caller will try again with copies of its own, and erasing that event would miss these.
        let stowed = entries.iter().filter_map(|entry| entry.chunks.flatten());
        let discarding = stowed.map(|chunks| chunks::discard(app, generation, chunks));
        table::concurrently(discarding.collect()).await.inspect_err(|error| app.report(error)).ok();
    }
    let numbers = numbers?;

    let mut written = vec![false; count];
    if outcome.is_ok() {
        let place = |(index, entry): (usize, &&mut Entry)| {
            entry.writes(app, generation, numbers, index, !is_keyed && index + 1 < count)
        };
        let (receipts, writes): (Vec<_>, Vec<_>) = entries.iter().enumerate().map(place).unzip();
        outcome = match is_keyed && count > 1 {
            true => write_in_transactions(app, writes, &mut written).await,
            false => write_first_then_rest(app, writes, &mut written).await,
        };
        for ((entry, receipt), _) in
            entries.iter_mut().zip(receipts).zip(&written).filter(|(_, written)| **written)
        {
            entry.receipt = Some(receipt);
        }
    }

    let unused: Vec<_> =
        (numbers.first..).zip(&written).filter(|(_, written)| !**written).map(|(seq, _)| seq).collect();
    app.metrics.events_published.add((count - unused.len()) as u64);
    // These only spare readers time: they seal what is left.
    let sealing = slot::seal(app, generation, &unused, numbers.stamp, false);
    let (sealed, noted) = join(sealing, milestone::note(app, generation, numbers, count)).await;
    if let Err(error) = sealed.and(noted) {
        app.report(&error);
    }
    outcome
}

impl Entry<'_> {
    fn writes(
        &self,
        app: &App,
        generation: Generation,
        numbers: Numbers,
        index: usize,
        followed: bool,
    ) -> (Receipt, Vec<Write>) {
        let (draft, seq) = (self.draft, numbers.first + index as u64);
        let id =
            draft.event_id.clone().unwrap_or_else(|| ids::event_id(generation, seq, app.random().bits(64)));
        let receipt = Receipt { seq, event_id: id.clone(), created_at: numbers.stamp.at, repeat: false };
        let event = draft.event(seq, id, numbers.stamp.at, numbers.stamp.until);

        let claims = self.claims(app, generation, &event);
        let tags: Vec<_> = draft.tags.iter().map(|tag| find::put_tag(app, generation, &event, tag)).collect();
        let previous_expiry = (index == 0).then_some(numbers.previous_expiry);
        let logged = Logged { previous_expiry, followed, ..Logged::new(event, draft, self.chunks.flatten()) };
        let item = Item { announce: true, ..logged.into_item(app, layout::slot(generation, seq)) };
        (receipt, claims.into_iter().chain(tags).chain([Write::Put(item, Condition::Absent)]).collect())
    }

    /// Of its `eventId` and of the request's key. They are one item if the id follows from the key.
    fn claims(&self, app: &App, generation: Generation, event: &Event) -> Vec<Write> {
        if self.draft.event_id.is_none() {
            return Vec::new();
        }
        let claim = Claim::of(event, self.draft.fingerprint());
        let mut writes = vec![claim.put(app, generation, &event.id, self.claim)];
        if let Some((key, condition)) = self.key {
            let claim = Claim { request: Some(key.fingerprint.clone()), ..claim };
            let write = claim.put(app, generation, &key.event_id(0), condition);
            writes.retain(|own| own.key() != write.key());
            writes.push(write);
        }
        writes
    }
}

/// One transaction after another, so what has been written is always a first part of the batch.
async fn write_in_transactions(app: &App, entries: Vec<Vec<Write>>, written: &mut [bool]) -> Result<()> {
    // The allowance for keys and attribute names is generous.
    let size = |write: &Write| 2048 + if let Write::Put(item, _) = write { item.body.len() } else { 0 };
    let mut entries = entries.into_iter().peekable();
    let mut done = 0;
    while entries.peek().is_some() {
        let (mut transaction, mut bytes, mut count) = (Vec::new(), 0, 0);
        while let Some(writes) = entries.next_if(|writes| {
            bytes += writes.iter().map(size).sum::<usize>();
            transaction.len() + writes.len() <= MAX_TRANSACTION_WRITES && bytes <= MAX_TRANSACTION_BYTES
        }) {
            transaction.extend(writes);
            count += 1;
        }
        if !table::commit(app, transaction).await? {
            break;
        }
        written[done..done + count].fill(true);
        done += count;
    }
    Ok(())
}

/// Once its first slot is filled, readers leave a batch's other slots alone for longer than it takes
/// to fill them. If the first is lost, nothing has been written and the whole batch can move.
async fn write_first_then_rest(app: &App, entries: Vec<Vec<Write>>, written: &mut [bool]) -> Result<()> {
    let mut entries = entries.into_iter();
    written[0] = write_slot_last(app, entries.next().unwrap_or_default()).await?;
    if !written[0] {
        return Ok(());
    }
    let rest = entries.zip(&mut written[1..]).map(|(writes, written)| async move {
        *written = write_slot_last(app, writes).await?;
        // Moving it would put it behind later entries.
        if *written { Ok(()) } else { Err(Error::Contended) }
    });
    table::concurrently(rest.collect()).await.map(drop)
}

/// A transaction would bill double.
async fn write_slot_last(app: &App, mut writes: Vec<Write>) -> Result<bool> {
    let slot = writes.pop();
    let before = writes.into_iter().map(|write| table::commit(app, vec![write]));
    let is_claimed = table::concurrently(before.collect()).await?.into_iter().all(|held| held);
    Ok(is_claimed && table::commit(app, slot.into_iter().collect()).await?)
}
