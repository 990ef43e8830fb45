//! Jobs' records. They belong to no tenant's partitions, since an erasure outlives its tenant.

use super::table::{self, Fetched};
use super::{Stored, layout};
use crate::domain::ids::JobId;
use crate::domain::job::{Job, JobStatus, Work};
use crate::domain::notice::Notice;
use crate::domain::task::{Envelope, Task};
use crate::domain::tenant::{OPS, TenantRef};
use crate::ports::{Condition, Item, Key, Range, Write};
use crate::{App, Result, work};

pub fn new(app: &App, tenant: &TenantRef, work: Work) -> Job {
    Job {
        id: JobId(app.random().bits(64)),
        tenant: tenant.clone(),
        kind: work.kind(),
        status: JobStatus::Running,
        is_internal: false,
        found: 0,
        created_at: app.now(),
        finished_at: None,
        work: Some(work),
        step: 0,
        due: app.now(),
        troubled_since: None,
    }
}

/// A job that no caller knows of.
pub fn internal(app: &App, tenant: &TenantRef, work: Work) -> Job {
    Job { is_internal: true, ..new(app, tenant, work) }
}

/// The write that starts a job: the change feed carries it to fan-out, which queues its first step.
pub fn start(app: &App, job: &Job) -> Write {
    save(app, job, Condition::Absent)
}

/// The write that has a notice published. `None` for news about `_ops`, which could feed on itself.
pub fn notice(app: &App, tenant: &TenantRef, notice: Notice) -> Option<Write> {
    // The id is chosen with the change that the notice is about, so it is published once.
    let event_id = uuid::Builder::from_random_bytes(app.random().bytes()).into_uuid().to_string();
    (tenant.id != OPS).then(|| start(app, &internal(app, tenant, Work::Notify { notice, event_id })))
}

pub fn save(app: &App, job: &Job, condition: Condition) -> Write {
    let key = layout::job(job.id);
    let index = match job.status {
        JobStatus::Done if job.is_internal => return Write::Delete(key, condition),
        JobStatus::Done => {
            return Write::Put(
                Item::of(app, key, job).expiring(app, app.now() + app.settings.retention),
                condition,
            );
        }
        JobStatus::Running => layout::expected(&key, job.due),
        JobStatus::Failed => Key::new(layout::FAILED_JOBS, job.id.to_string()),
    };
    Write::Put(Item { index: Some(index), announce: true, ..Item::of(app, key, job) }, condition)
}

pub async fn get(app: &App, id: JobId) -> Result<Option<Stored<Job>>> {
    table::get(app, layout::job(id)).await
}

/// The message for its next step. `None` if it is not running.
pub fn next_step(app: &App, job: &Job) -> Option<Envelope> {
    let task = Task::Step { job: job.id, step: job.step };
    let due = if job.is_misdated(app.now()) { app.now() } else { job.due };
    (job.status == JobStatus::Running).then(|| work::envelope(app, &job.tenant, task).due(due))
}

/// A page of the jobs that have failed, with the cursor of the next.
pub async fn failed(
    app: &App,
    after: Option<JobId>,
    limit: usize,
) -> Result<(Vec<Stored<Job>>, Option<JobId>)> {
    let mut range = Range::prefixed(layout::FAILED_JOBS, "", limit);
    if let Some(after) = after {
        range.from = format!("{after} ");
    }
    let rows = app.ports.table.query_index(&range).await?;
    let fetched = Fetched::read(app, rows.iter().map(|row| row.key.clone()).collect::<Vec<_>>()).await?;
    let mut jobs: Vec<Stored<Job>> =
        rows.iter().filter_map(|row| fetched.get(&row.key).transpose()).collect::<Result<_>>()?;
    jobs.retain(|job| job.status == JobStatus::Failed);
    Ok((jobs, rows.last().filter(|_| rows.len() == limit).and_then(|row| JobId::parse(&row.index_sort))))
}
