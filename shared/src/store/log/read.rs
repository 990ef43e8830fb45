//! Reading the log in order, so that no event can ever appear behind a reader.
//!
//! A reader passes only a slot that is filled, sealed or expired.

use std::time::Duration;

use super::counter::{self, Head, Stamp};
use super::slot::{self, Logged, Slot, Toward};
use super::{find, milestone};
use crate::domain::tenant::Tenant;
use crate::time::Timestamp;
use crate::{App, Result};

const PAGE_BYTES: usize = 2 << 20;

/// How long a reader waits at a hole. Sealing early is safe: it costs the publisher a new number.
const GRACE: Duration = Duration::from_secs(2);
/// The same inside a batch, whose publisher would have to fail instead.
const BATCH_GRACE: Duration = Duration::from_secs(20);
/// A longer gap takes several rounds, or calls.
const ROUND_SEALS: u64 = 200;
/// Bounds what is read in vain when the page fills up with bytes.
const ROUND_SLOTS: usize = 128;
/// Bounds one call's work where the log is mostly seals and gaps.
const MAX_ROUNDS: usize = 12;

#[derive(Debug, Default)]
pub struct Page {
    pub events: Vec<Logged>,
    /// Every event up to here is in this page or an earlier one, or has expired.
    pub next: u64,
    pub latest: u64,
    /// Events after `since` have expired.
    pub truncated: bool,
    /// A publisher may still fill the slot after `next`.
    pub waiting: bool,
    bytes: usize,
    full: bool,
}

impl Page {
    /// Whether reading on at once would get further.
    pub fn more(&self) -> bool {
        self.next < self.latest && !self.waiting
    }

    /// Adds an event unless the page is full. The first always fits.
    fn push(&mut self, logged: Logged) -> bool {
        self.bytes += logged.payload_bytes();
        self.full = self.bytes > PAGE_BYTES && !self.events.is_empty();
        if !self.full {
            self.events.push(logged);
        }
        !self.full
    }

    pub fn starting(next: u64, latest: u64) -> Self {
        Self { next, latest, ..Self::default() }
    }
}

pub async fn read(app: &App, tenant: &Tenant, since: u64, limit: usize) -> Result<Page> {
    let head = counter::head(app, tenant.generation).await?;
    let mut page = Page::starting(since.max(tenant.seq_floor), head.latest);
    for _ in 0..MAX_ROUNDS {
        if !page.more() || page.full || page.events.len() >= limit {
            break;
        }
        let last = head.latest.min(page.next + (limit - page.events.len()).min(ROUND_SLOTS) as u64);
        let slots = slot::within(app, tenant.generation, page.next + 1..=last).await?;
        let ended_expired = take_run(&mut page, slots, app.now());
        if ended_expired {
            // Expired items can linger by the million, so jump over them.
            let now = app.now();
            page.next =
                slot::bisect(app, tenant.generation, page.next + 1..=head.latest, |stamp| stamp.until <= now)
                    .await?;
        } else if page.next < last && !page.full {
            cross_gap(app, tenant, head, &mut page).await?;
        }
    }
    Ok(page)
}

/// Finds the events after `since` that have a tag. It is a search: unlike `read`, it does not wait at holes.
pub async fn read_tagged(app: &App, tenant: &Tenant, tag: &str, since: u64, limit: usize) -> Result<Page> {
    let latest = counter::latest(app, tenant.generation).await?;
    let limit = limit.min(ROUND_SLOTS);
    let mut seqs = find::by_tag(app, tenant.generation, tag, since, limit + 1).await?;
    let end = if seqs.len() > limit {
        seqs[limit - 1]
    } else {
        latest.max(since).max(seqs.last().copied().unwrap_or(0))
    };
    seqs.truncate(limit);
    let mut page = Page::starting(end, latest.max(seqs.last().copied().unwrap_or(0)));
    for logged in find::get_all(app, tenant.generation, &seqs).await? {
        let seq = logged.event.seq;
        if logged.has_expired(app) {
            page.truncated = true;
        } else if !page.push(logged) {
            page.next = seq - 1;
            break;
        }
    }
    Ok(page)
}

/// Takes slots up to the first gap, and returns whether the last of them had expired.
fn take_run(page: &mut Page, slots: Vec<Slot>, now: Timestamp) -> bool {
    let mut expired = false;
    for slot in slots {
        if slot.seq() != page.next + 1 {
            break;
        }
        expired = slot.stamp().until <= now;
        page.truncated |= expired || slot.is_maybe_expired();
        if slot.into_event().filter(|_| !expired).is_some_and(|logged| !page.push(logged)) {
            break;
        }
        page.next += 1;
    }
    expired
}

/// Deals with the empty slots after `page.next`: skips them if they have expired, waits if they are
/// young, and else seals the first of them and passes those.
async fn cross_gap(app: &App, tenant: &Tenant, head: Head, page: &mut Page) -> Result<()> {
    let (generation, now) = (tenant.generation, app.now());
    // The gap's numbers were taken before those of whatever follows it, which may be the counter itself.
    // Only a seal does not know when the last of them expires.
    let (last, stamp, last_expiry) =
        match slot::nearest(app, generation, page.next + 1, Toward::Later).await? {
            Some(Slot::Event(Logged { event, previous_expiry, .. })) => {
                let stamp = Stamp { at: event.created_at, until: event.expires_at };
                (event.seq - 1, stamp, Some(previous_expiry.unwrap_or(stamp.until)))
            }
            Some(Slot::Seal { seq, stamp, .. }) => (seq - 1, stamp, None),
            None => (head.latest, head.stamp, Some(head.stamp.until)),
        };
    if last == page.next {
        return Ok(());
    }
    if (Stamp { until: last_expiry.unwrap_or(stamp.until), ..stamp }).has_expired(app) {
        (page.next, page.truncated) = (last.min(head.latest), true);
        return Ok(());
    }

    page.waiting = is_worth_waiting(app, stamp.at, GRACE);
    if page.waiting {
        return Ok(());
    }
    let before = slot::nearest(app, generation, page.next, Toward::Earlier).await?;
    page.waiting = matches!(&before, Some(Slot::Event(before)) if before.followed
        && before.event.seq == page.next && is_worth_waiting(app, before.event.created_at, BATCH_GRACE));
    if page.waiting {
        return Ok(());
    }

    // The log expires from its start, so with anything alive before it, a gap is all holes. Without,
    // it may begin with expired events.
    let first_expiry = tenant.first_expiry.min(tenant.created_at + app.settings.retention);
    let is_all_holes = now < first_expiry
        || last == page.next + 1 && last_expiry.is_some()
        || before.is_some_and(|before| before.stamp().until > now && !before.is_maybe_expired());
    let last = last.min(head.latest);
    if !is_all_holes
        && let Some(seq) = milestone::expired_within(app, generation, page.next + 1, last).await?
    {
        (page.next, page.truncated) = (seq, true);
        return Ok(());
    }
    let seqs: Vec<_> = (page.next + 1..=last.min(page.next + ROUND_SEALS)).collect();
    let sealed = slot::seal(app, generation, &seqs, stamp, !is_all_holes).await?;
    page.truncated |= !is_all_holes && sealed > 0;
    page.next += sealed;
    Ok(())
}

/// Whether a publisher that took its number at `taken` may be about to write. A time that is far ahead
/// comes from a clock that has since stepped back, and tells nothing.
pub(super) fn is_worth_waiting(app: &App, taken: Timestamp, grace: Duration) -> bool {
    let (now, started) = (app.now(), app.settings.sole_process_since);
    let has_died = taken < started && started <= now;
    !has_died && now < taken + grace && taken < now + grace
}
