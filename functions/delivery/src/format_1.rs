//! Carries on the work that messages of format 1 stand for. Its `deliver` messages read as they are.

use std::slice;

use hookwell_shared::actions::recover;
use hookwell_shared::domain::delivery::{Delivery, Status};
use hookwell_shared::domain::ids::{DeliveryKey, JobId, WebhookRef};
use hookwell_shared::domain::job::{
    Bound, Choice, Drain, Job, Purge, Recovery, Repair, RepairStage, Scope, Stage, Work,
};
use hookwell_shared::domain::notice::Notice;
use hookwell_shared::domain::task::Envelope;
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::store::table::{self, Contention};
use hookwell_shared::store::webhook_state::WebhookState;
use hookwell_shared::store::{Stored, deliveries, format_1, jobs, listing, log, runners, webhooks};
use hookwell_shared::time::Timestamp;
use hookwell_shared::{App, Error, Result, work};
use serde::Deserialize;
use serde_json::Value;

use crate::admit;

const PAGE: usize = 100;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldTask {
    /// These events were published while the webhook was ordered, so they have no messages of their own.
    Admit {
        webhook: WebhookRef,
        seqs: Vec<u64>,
    },
    Line {
        webhook: WebhookRef,
    },
    Job(OldJob),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum OldJob {
    Notify { notice: Notice, event_id: String },
    Recover(OldRecovery),
    Settle { webhook: WebhookRef },
    Scrub { seq: u64 },
    Drain {},
    Purge(Purge),
    Repair { since: Timestamp },
    RepairTenant { since: Timestamp },
}

#[derive(Deserialize)]
struct OldRecovery {
    id: JobId,
    webhook: WebhookRef,
    after_seq: u64,
    until_seq: u64,
    after_time: Option<Timestamp>,
    until_time: Option<Timestamp>,
}

pub async fn carry_on(app: &App, envelope: &Envelope, task: &Value) -> Result<()> {
    let tenant = &envelope.tenant;
    let task =
        OldTask::deserialize(task).map_err(|error| Error::Unreadable(format!("a queue message: {error}")))?;
    let (webhook, seqs) = match task {
        OldTask::Admit { webhook, seqs } => (webhook, seqs),
        OldTask::Line { webhook } | OldTask::Job(OldJob::Settle { webhook }) => (webhook, Vec::new()),
        OldTask::Job(job) => return start_job(app, tenant, job).await,
    };
    let events = log::get_all(app, tenant.generation, &seqs).await?;
    let Some(state) = WebhookState::load(app, tenant, &webhook).await? else { return Ok(()) };
    admit::events(app, tenant, &events, slice::from_ref(&state.webhook)).await?;
    let has_more = adopt_tickets(app, tenant, &webhook).await?;
    runners::wake(app, tenant, &webhook, app.now()).await?;
    work::send(app, has_more.then(|| envelope.clone())).await
}

/// Puts a page of a webhook's waiting deliveries in its backlog, and returns the work that is left. Those
/// with tickets come first, and then the retries, which only a delayed message stood for.
pub async fn upgrade(
    app: &App,
    tenant: &TenantRef,
    webhook: WebhookRef,
    before: Option<DeliveryKey>,
) -> Result<Option<Work>> {
    if adopt_tickets(app, tenant, &webhook).await? {
        return Ok(Some(Work::Upgrade { webhook, before }));
    }
    let (id, pending) = (Some(webhook.id.as_str()), Some(Status::Pending));
    let page = listing::tenant_page(app, tenant.generation, id, pending, before, PAGE).await?;
    adopt(app, tenant, page.deliveries).await?;
    Ok(page.next.map(|next| Work::Upgrade { webhook, before: Some(next) }))
}

/// Returns whether there may be more.
async fn adopt_tickets(app: &App, tenant: &TenantRef, webhook: &WebhookRef) -> Result<bool> {
    let (tickets, named): (Vec<_>, Vec<_>) =
        format_1::tickets(app, tenant.generation, webhook.number, PAGE).await?.into_iter().unzip();
    let mut keys: Vec<_> = named.iter().map(|delivery| delivery.key).collect();
    keys.sort();
    keys.dedup();
    adopt(app, tenant, deliveries::get_all(app, tenant.generation, &keys).await?).await?;
    table::delete_all(app, tickets).await.map(|()| !named.is_empty())
}

async fn adopt(app: &App, tenant: &TenantRef, mut waiting: Vec<Stored<Delivery>>) -> Result<()> {
    let seqs: Vec<_> = waiting.iter().map(|delivery| delivery.event.seq).collect();
    let events = log::get_all(app, tenant.generation, &seqs).await?;
    for delivery in waiting.iter_mut().filter(|delivery| delivery.section.is_none()) {
        let logged = events.iter().find(|logged| logged.event.seq == delivery.event.seq);
        delivery.value.payload_bytes = logged.map_or(0, log::Logged::payload_bytes);
    }
    admit::deliveries(app, tenant, waiting).await?.wake_runners(app, tenant).await.map(drop)
}

/// A message that comes twice starts two, which is harmless.
async fn start_job(app: &App, tenant: &TenantRef, old: OldJob) -> Result<()> {
    let (mut due, mut writes) = (app.now(), Vec::new());
    let work = match old {
        OldJob::Recover(recovery) => return start_recovery(app, tenant, recovery).await,
        OldJob::Notify { notice, event_id } => Work::Notify { notice, event_id },
        OldJob::Settle { webhook } => Work::Upgrade { webhook, before: None },
        OldJob::Drain {} => Work::Drain(Drain::CloseLog),
        OldJob::Scrub { seq } => {
            due = due + log::SETTLING_TIME;
            Work::Scrub { seq }
        }
        OldJob::Purge(purge) => {
            writes.push(format_1::forget_erasure(tenant.generation));
            // The partitions have changed since, so its count of them is void.
            Work::Purge(Purge { webhooks: purge.webhooks, ..Purge::default() })
        }
        OldJob::Repair { since } => Work::Repair(Repair { since, stage: RepairStage::Leftovers }),
        OldJob::RepairTenant { since } => {
            let stage = RepairStage::Tenant {
                tenant: tenant.clone(),
                stage: Stage::Pending { before: None },
                next: None,
            };
            Work::Repair(Repair { since, stage })
        }
    };
    writes.insert(0, jobs::start(app, &Job { due, ..jobs::internal(app, tenant, work) }));
    table::commit(app, writes).await.map(drop)
}

/// It keeps its id, by which it knows the events that it has already sent.
async fn start_recovery(app: &App, tenant: &TenantRef, old: OldRecovery) -> Result<()> {
    let OldRecovery { id, webhook, after_seq, until_seq, after_time, until_time } = old;
    let since = Some(after_time.map_or(Bound::Seq(after_seq), Bound::Time));
    let scope = Scope::Chosen(Choice { since, until_seq, until_time, events: None });
    let stage = Stage::Log { after: after_seq, until: until_seq };
    let work = Work::Recover(Recovery { webhook: webhook.clone(), scope, dry_run: false, stage });
    let job = Job { id, ..jobs::internal(app, tenant, work) };
    let mut contention = Contention::default();
    while jobs::get(app, id).await?.is_none()
        && let Some(old) = webhooks::living(app, tenant.generation, &webhook).await?
        && !recover::start(app, &job, &old, old.value.clone(), None).await?
    {
        contention.pause(app).await?;
    }
    Ok(())
}
