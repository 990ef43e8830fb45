//! Erasing a tenant: waiting for its deliveries if asked to, then deleting all that it holds.

use std::time::Duration;

use hookwell_shared::domain::job::{Drain, Job, Purge, Work};
use hookwell_shared::domain::task::Task;
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::ports::Range;
use hookwell_shared::store::{backlog, jobs, layout, log, runners, table, tenants, webhooks};
use hookwell_shared::{App, Result, mark, work};

use super::step::{self, PAGE, PAUSE, Step};
use crate::admit;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// By then, work that was under way at the erasure has written its last.
const SECOND_PASS_AFTER: Duration = Duration::from_secs(120);
const QUERIES_A_STEP: usize = 20;

pub async fn drain(app: &App, job: &Job, drain: Drain) -> Result<Step> {
    let (owner, generation) = (&job.tenant, job.tenant.generation);
    let Some(tenant) = tenants::stored(app, owner).await? else { return Ok(Step::done()) };
    let then = |drain| Step::then(Work::Drain(drain));
    match drain {
        Drain::CloseLog => log::close(app, generation).await.map(|()| then(Drain::Admit { after: 0 })),
        Drain::Admit { after } => {
            let page = log::read(app, &tenant, after, PAGE).await?;
            let admitted =
                admit::events(app, owner, &page.events, &webhooks::list(app, generation).await?).await?;
            admitted.wake_runners(app, owner).await?;
            let rest = if page.next < page.latest {
                Drain::Admit { after: page.next }
            } else {
                Drain::AwaitBacklogs
            };
            Ok(then(rest).after(step::wait_at(&page)))
        }
        Drain::AwaitBacklogs => {
            for webhook in webhooks::list(app, generation).await? {
                if has_work(app, owner, &webhook).await? {
                    mark!("a drain waits for a backlog");
                    // The more steps it has taken, the less often it looks.
                    return Ok(then(drain).after((PAUSE * job.step / 4).clamp(PAUSE, LONGEST_PAUSE)));
                }
            }
            // A publisher that has stalled must still meet its slot's seal, or it would answer 202 for nothing.
            let purge = Step::then(Work::Purge(Purge::default())).after(log::SETTLING_TIME);
            Ok(Step { writes: tenants::delete(&tenant), ..purge })
        }
    }
}

/// An entry that is changing its section can be missed, but its runner is not idle then. A test has no
/// entry, and only the index shows it.
async fn has_work(app: &App, tenant: &TenantRef, webhook: &Webhook) -> Result<bool> {
    Ok(!webhook.recoveries.is_empty()
        || backlog::count(app, tenant.generation, webhook.number, 1).await? > 0
        || runners::get(app, tenant, &webhook.reference()).await?.expected_at().is_some()
        || backlog::waiting(app, tenant.generation, webhook.number).await?.0 > 0)
}

pub async fn purge(app: &App, tenant: &TenantRef, mut purge: Purge) -> Result<Step> {
    let generation = tenant.generation;
    if !purge.has_begun {
        let (_, connections) = webhooks::subscribers(app, generation).await?;
        let closing = Task::pushes(&connections, true).map(|push| work::envelope(app, tenant, push));
        work::send(app, closing.collect::<Vec<_>>()).await?;
        // The count is saved with the job before the record that holds it is deleted.
        let webhooks = purge.webhooks.max(webhooks::last_number(app, generation).await?);
        return Ok(Step::then(Work::Purge(Purge { webhooks, has_begun: true, ..purge })));
    }

    let mut events = 0;
    let first = purge.done;
    let next: Vec<_> =
        layout::partitions_of(generation, purge.webhooks).skip(first).take(QUERIES_A_STEP).collect();
    for _ in 0..QUERIES_A_STEP {
        let Some((partition, is_large)) = next.get(purge.done - first).cloned() else {
            let again =
                Work::Purge(Purge { webhooks: purge.webhooks, second_pass: true, ..Purge::default() });
            let again = Job { due: app.now() + SECOND_PASS_AFTER, ..jobs::internal(app, tenant, again) };
            let writes = (!purge.second_pass).then(|| jobs::start(app, &again)).into_iter().collect();
            return Ok(Step { writes, ..Step::done().found(events) });
        };
        let range = Range::prefixed(partition, "", if is_large { 10 } else { PAGE });
        let items = app.ports.table.query(&range).await?;
        purge.done += usize::from(items.len() < range.limit);
        events += items.iter().filter(|item| item.announce).count() as u64;
        table::delete_all(app, items.into_iter().map(|item| item.key).collect::<Vec<_>>()).await?;
    }
    Ok(Step::then(Work::Purge(purge)).found(events))
}
