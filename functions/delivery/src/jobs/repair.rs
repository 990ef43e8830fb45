//! Setting going again all that the table says is unfinished, whatever the feed and the queue have lost.

use hookwell_shared::domain::delivery::Status;
use hookwell_shared::domain::job::{Drain, Job, JobStatus, Repair, RepairStage, Stage, Work};
use hookwell_shared::domain::tenant::Tenant;
use hookwell_shared::store::{format_1, jobs, listing, log, orphans, outbox, table, tenants, webhooks};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Result, work};

use super::step::{self, PAGE, Step};
use crate::{admit, sweep};

pub async fn step(app: &App, Repair { since, stage }: Repair) -> Result<Step> {
    let then = |stage| Work::Repair(Repair { since, stage });
    match stage {
        RepairStage::Leftovers if outbox::forward_leftovers(app).await? => Ok(Step::then(then(stage))),
        RepairStage::Leftovers => {
            work::send(app, format_1::unfinished_erasures(app).await?).await?;
            sweep::wake_all(app).await?;
            restart_failed_jobs(app).await?;
            Ok(Step::then(then(RepairStage::NextTenant { before: None })))
        }
        RepairStage::NextTenant { before } => {
            let (mut tenants, next) = tenants::list(app, before.as_deref(), 1).await?;
            let Some(tenant) = tenants.pop() else {
                return Ok(Step { rest: next.map(|before| then(next_tenant(before))), ..Step::done() });
            };
            // A drain that began under format 1 has no job record, and a second one does no harm.
            let drain = tenant
                .draining
                .then(|| jobs::internal(app, &tenant.reference(), Work::Drain(Drain::CloseLog)));
            let stage = RepairStage::Tenant {
                tenant: tenant.reference(),
                stage: Stage::Pending { before: None },
                next,
            };
            Ok(Step {
                writes: drain.iter().map(|job| jobs::start(app, job)).collect(),
                ..Step::then(then(stage))
            })
        }
        RepairStage::Tenant { tenant, stage, next } => {
            let (step, stage) = match tenants::living(app, &tenant).await? {
                Some(living) => tenant_step(app, &living, since, stage).await?,
                None => (Step::done(), None),
            };
            let rest = match stage {
                Some(stage) => Some(RepairStage::Tenant { tenant, stage, next }),
                None => next.map(next_tenant),
            };
            Ok(Step { rest: rest.map(then), ..step })
        }
    }
}

fn next_tenant(before: String) -> RepairStage {
    RepairStage::NextTenant { before: Some(before) }
}

async fn restart_failed_jobs(app: &App) -> Result<()> {
    let mut after = None;
    loop {
        let (failed, next) = jobs::failed(app, after, PAGE).await?;
        for old in failed {
            let job = Job {
                status: JobStatus::Running,
                finished_at: None,
                troubled_since: None,
                due: app.now(),
                ..old.value
            };
            if table::commit(app, vec![jobs::save(app, &job, old.condition)]).await? {
                work::send(app, jobs::next_step(app, &job)).await?;
            }
        }
        after = next;
        if after.is_none() {
            return Ok(());
        }
    }
}

/// Pending deliveries of any age come first, and then the events from `since` on.
async fn tenant_step(
    app: &App,
    tenant: &Tenant,
    since: Timestamp,
    stage: Stage,
) -> Result<(Step, Option<Stage>)> {
    let (owner, generation) = (tenant.reference(), tenant.generation);
    match stage {
        Stage::Pending { before } | Stage::Failed { before } => {
            if before.is_none() {
                orphans::index_all(app, &owner).await?;
            }
            let page =
                listing::tenant_page(app, generation, None, Some(Status::Pending), before, PAGE).await?;
            let found =
                admit::deliveries(app, &owner, page.deliveries).await?.wake_runners(app, &owner).await?;
            let next = match page.next {
                Some(before) => Some(Stage::Pending { before: Some(before) }),
                None if webhooks::last_number(app, generation).await? == 0 => None,
                None => {
                    let after = log::last_before(app, generation, since).await?;
                    Some(Stage::Log { after, until: log::latest(app, generation).await? })
                }
            };
            Ok((Step::done().found(found), next))
        }
        Stage::Log { after, until } => {
            let mut page = log::read(app, tenant, after, PAGE).await?;
            page.events.retain(|logged| logged.event.created_at >= since);
            let admitted =
                admit::events(app, &owner, &page.events, &webhooks::list(app, generation).await?).await?;
            let step =
                Step::done().found(admitted.wake_runners(app, &owner).await?).after(step::wait_at(&page));
            Ok((step, (page.next < until).then_some(Stage::Log { after: page.next, until })))
        }
    }
}
