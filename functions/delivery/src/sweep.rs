//! Finds the runners and jobs whose message or worker has been lost.

use std::time::Duration;

use hookwell_shared::domain::job::{Job, JobKind};
use hookwell_shared::domain::runner::Runner;
use hookwell_shared::domain::task::{Envelope, Task};
use hookwell_shared::ports::{IndexEntry, Item, Range};
use hookwell_shared::store::table::{self, Fetched};
use hookwell_shared::store::{decode, jobs, layout};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Result, mark, work};

/// Anything later than this has most likely lost its message.
const OVERDUE: Duration = Duration::from_secs(15);
const PAGE: usize = 500;
/// Work that is expected sooner is not worth checking for a wrong date.
const FAR_AHEAD: Duration = Duration::from_secs(600);
/// How many records of a stripe are checked for a wrong date, the furthest ahead first.
const MISDATED_CHECKS: usize = 25;

pub async fn wake_overdue(app: &App) -> Result<()> {
    wake(app, Some(app.now() - OVERDUE)).await?;
    // Two stripes a minute are enough for what needs both a wrong clock and a lost message.
    let first = app.now().unix_seconds() / 60 * 2 % layout::STRIPES;
    table::concurrently([first, first + 1].map(|stripe| wake_misdated(app, stripe)).into()).await.map(drop)
}

pub async fn wake_all(app: &App) -> Result<()> {
    wake(app, None).await
}

async fn wake(app: &App, before: Option<Timestamp>) -> Result<()> {
    let stripes = (0..layout::STRIPES).map(|stripe| wake_stripe(app, stripe, before));
    table::concurrently(stripes.collect()).await.map(drop)
}

async fn wake_stripe(app: &App, stripe: u64, before: Option<Timestamp>) -> Result<()> {
    let mut range = Range::prefixed(layout::expected_index(stripe), "", PAGE);
    if let Some(before) = before {
        range.to = layout::time_sort(before);
    }
    loop {
        let rows = app.ports.table.query_index(&range).await?;
        let mut items = read(app, &rows).await?;
        // The index may be behind the record.
        items.retain(|item| item.index.as_ref().is_some_and(|place| place.sort <= range.to));
        // A repair wakes all, so its own messages would multiply for as long as it could not save its step.
        wake_those(app, &items, |work| before.is_some() || !work.is_repair()).await?;
        match rows.last() {
            // With this many overdue the queue is behind, and more messages would only lengthen it.
            Some(last) if rows.len() == PAGE && before.is_none() => {
                range.from = format!("{} ", last.index_sort)
            }
            _ => return Ok(()),
        }
    }
}

/// What was saved while the clock was far ahead is expected too late ever to be overdue.
async fn wake_misdated(app: &App, stripe: u64) -> Result<()> {
    let mut range = Range::prefixed(layout::expected_index(stripe), "", MISDATED_CHECKS).descending();
    range.from = layout::time_sort(app.now() + FAR_AHEAD);
    let items = read(app, &app.ports.table.query_index(&range).await?).await?;
    wake_those(app, &items, |work| work.is_misdated(app.now())).await
}

async fn read(app: &App, rows: &[IndexEntry]) -> Result<Vec<Item>> {
    let fetched = Fetched::read(app, rows.iter().map(|row| row.key.clone()).collect::<Vec<_>>()).await?;
    Ok(rows.iter().filter_map(|row| fetched.item(&row.key).cloned()).collect())
}

async fn wake_those(app: &App, items: &[Item], is_chosen: impl Fn(&Expected) -> bool) -> Result<()> {
    // One record that cannot be read must not strand the others.
    let readable =
        items.iter().filter_map(|item| Expected::of(item).inspect_err(|error| app.report(error)).ok());
    work::send(app, readable.filter(is_chosen).filter_map(|work| work.message(app)).collect::<Vec<_>>()).await
}

enum Expected {
    Job(Job),
    Runner(Runner),
}

impl Expected {
    fn of(item: &Item) -> Result<Self> {
        Ok(if layout::is_job(&item.key) {
            Self::Job(decode(item)?.value)
        } else {
            Self::Runner(decode(item)?.value)
        })
    }

    fn is_repair(&self) -> bool {
        matches!(self, Self::Job(job) if job.kind == JobKind::Repair)
    }

    fn is_misdated(&self, now: Timestamp) -> bool {
        match self {
            Self::Job(job) => job.is_misdated(now),
            Self::Runner(runner) => runner.is_misdated(now),
        }
    }

    fn message(self, app: &App) -> Option<Envelope> {
        match self {
            Self::Job(job) => {
                mark!("the sweep wakes a job");
                jobs::next_step(app, &job)
            }
            Self::Runner(Runner { tenant, webhook, .. }) => {
                mark!("the sweep wakes a runner");
                Some(work::envelope(app, &tenant, Task::run(webhook)))
            }
        }
    }
}
