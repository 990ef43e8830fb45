//! Finds the runners and jobs whose message or worker has been lost.

use std::time::Duration;

use hookwell_shared::domain::job::{Job, JobKind};
use hookwell_shared::domain::runner::Runner;
use hookwell_shared::domain::task::{Envelope, Task};
use hookwell_shared::ports::{Item, Range};
use hookwell_shared::store::table::{self, Fetched};
use hookwell_shared::store::{decode, jobs, layout};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Result, mark, work};

/// Anything later than this has most likely lost its message.
const OVERDUE: Duration = Duration::from_secs(15);
const PAGE: usize = 500;

pub async fn wake_overdue(app: &App) -> Result<()> {
    wake(app, Some(app.now() - OVERDUE)).await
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
        let fetched = Fetched::read(app, rows.iter().map(|row| row.key.clone()).collect::<Vec<_>>()).await?;
        // The index may be behind the record.
        let is_expected = |item: &&Item| item.index.as_ref().is_some_and(|place| place.sort <= range.to);
        let items = rows.iter().filter_map(|row| fetched.item(&row.key)).filter(is_expected);
        // One record that cannot be read must not strand the others.
        let messages = items.filter_map(|item| {
            message(app, item, before.is_some()).inspect_err(|error| app.report(error)).ok()
        });
        work::send(app, messages.flatten().collect::<Vec<_>>()).await?;
        match rows.last() {
            // With this many overdue the queue is behind, and more messages would only lengthen it.
            Some(last) if rows.len() == PAGE && before.is_none() => {
                range.from = format!("{} ", last.index_sort)
            }
            _ => return Ok(()),
        }
    }
}

fn message(app: &App, item: &Item, is_overdue: bool) -> Result<Option<Envelope>> {
    if layout::is_job(&item.key) {
        mark!("the sweep wakes a job");
        let job = decode::<Job>(item)?.value;
        // A repair wakes all, so its messages would multiply for as long as it could not save its step.
        return Ok(jobs::next_step(app, &job).filter(|_| is_overdue || job.kind != JobKind::Repair));
    }
    mark!("the sweep wakes a runner");
    let Runner { tenant, webhook, .. } = decode(item)?.value;
    Ok(Some(work::envelope(app, &tenant, Task::run(webhook))))
}
