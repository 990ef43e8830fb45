//! Going through one endpoint's deliveries, by when each began, a bounded number at a time.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use hookwell_shared::Result;
use hookwell_shared::domain::delivery::Delivery;
use hookwell_shared::domain::ids::DeliveryKey;
use hookwell_shared::domain::svix;
use hookwell_shared::store::log::{self, Logged};
use hookwell_shared::store::{deliveries, listing, table};
use hookwell_shared::time::Timestamp;

use super::paging::{MAX_EXAMINED, Page};
use super::selection::Selection;
use crate::call::Call;

const ROUND_ROWS: usize = 100;
/// Later than any time that a key can hold.
const END_OF_TIME: Timestamp = Timestamp(1 << 43);

pub struct Scan<'a> {
    call: &'a Call,
    webhook: u32,
    positions: RangeInclusive<u128>,
    descending: bool,
    rows_left: usize,
    last: Option<DeliveryKey>,
}

impl<'a> Scan<'a> {
    /// Newest first, over at most `rows` deliveries from one time up to another.
    pub fn between(
        call: &'a Call,
        webhook: u32,
        from: Option<Timestamp>,
        to: Option<Timestamp>,
        rows: usize,
    ) -> Self {
        let position = |time: Timestamp| {
            DeliveryKey { created_at: time.min(END_OF_TIME), serial: 0, webhook, stripe: 0 }.position()
        };
        let positions = position(from.unwrap_or_default())..=position(to.unwrap_or(END_OF_TIME));
        Self { call, webhook, positions, descending: true, rows_left: rows, last: None }
    }

    /// For one page of a list. It starts at the delivery `from`, which it includes.
    pub fn of(call: &'a Call, webhook: u32, selection: &Selection, from: Option<DeliveryKey>) -> Self {
        let mut scan = Self::between(call, webhook, selection.after, selection.before, MAX_EXAMINED);
        scan.descending = selection.walk.is_descending();
        from.into_iter().for_each(|from| scan.skip_to(from.position()));
        scan
    }

    fn skip_to(&mut self, position: u128) {
        let (start, end) = (*self.positions.start(), *self.positions.end());
        self.positions = if self.descending { start..=end.min(position) } else { start.max(position)..=end };
    }

    /// The next few. `None` at the end, or once it has read its fill.
    pub async fn next(&mut self) -> Result<Option<Vec<Delivery>>> {
        if self.positions.is_empty() || self.rows_left == 0 {
            return Ok(None);
        }
        let (app, count) = (&*self.call.app, ROUND_ROWS.min(self.rows_left));
        let mut found = listing::of_webhook(
            app,
            self.call.generation(),
            self.webhook,
            &self.positions,
            self.descending,
            count,
        )
        .await?;
        self.rows_left -= count;
        self.last = found.last().map(|last| last.key).filter(|_| found.len() == count);
        match self.last.map(DeliveryKey::position) {
            Some(last) => self.skip_to(if self.descending { last - 1 } else { last + 1 }),
            None => self.rows_left = 0,
        }
        found.retain(|delivery| !deliveries::has_expired(app, delivery));
        Ok(Some(found))
    }

    /// It has read its fill before the end.
    pub fn was_cut_short(&self) -> bool {
        self.last.is_some()
    }

    /// Has the next page go on past all the attempts of the last delivery that was read.
    pub fn end<T>(self, page: &mut Page<T>) {
        if let Some(last) = self.last {
            let index = if self.descending { 0 } else { u16::MAX.into() };
            page.stop_at(svix::attempt_id(self.call.generation(), last, index));
        }
    }
}

/// The deliveries' events that have not expired, by id.
pub async fn events_of(call: &Call, deliveries: &[Delivery]) -> Result<HashMap<String, Logged>> {
    let (app, generation) = (&*call.app, call.generation());
    let (tests, logged): (Vec<_>, Vec<_>) =
        deliveries.iter().map(|it| &it.event).partition(|it| it.is_test());
    let tests =
        table::concurrently(tests.into_iter().map(|it| log::referred_to(app, generation, it)).collect())
            .await?;
    let logged = log::get_all(app, generation, &Vec::from_iter(logged.iter().map(|it| it.seq))).await?;
    let all = logged.into_iter().filter(|it| !it.has_expired(app)).chain(tests.into_iter().flatten());
    Ok(all.map(|logged| (logged.event.id.clone(), logged)).collect())
}
