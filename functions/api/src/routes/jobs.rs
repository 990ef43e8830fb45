//! Following work that goes on in the background.

use hookwell_shared::domain::credential::Credential;
use hookwell_shared::domain::ids::{Generation, JobId};
use hookwell_shared::domain::job::{Job, JobKind, JobStatus};
use hookwell_shared::store::jobs;
use hookwell_shared::{Error, Result};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Reply, accepted, ok};
use crate::call::Call;
use crate::paging::{List, Paging};

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Job)]
pub struct JobView {
    id: String,
    kind: JobKind,
    status: JobStatus,
    /// How many deliveries or events it acts on. It rises while the job is running.
    found: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[schema(format = DateTime)]
    created_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(format = DateTime)]
    finished_at: Option<String>,
}

impl From<Job> for JobView {
    fn from(Job { id, tenant, kind, status, found, created_at, finished_at, .. }: Job) -> Self {
        Self {
            id: id.to_string(),
            kind,
            status,
            found,
            tenant: (tenant.generation != Generation::NONE).then_some(tenant.id),
            created_at: created_at.to_string(),
            finished_at: finished_at.map(|time| time.to_string()),
        }
    }
}

/// The work is durably noted, and goes on in the background.
#[derive(Serialize, ToSchema)]
pub struct Started {
    job: JobView,
}

pub fn started(job: Job) -> Reply<Started> {
    accepted(Started { job: job.into() })
}

async fn find(call: &Call, is_visible: impl FnOnce(&Job) -> bool) -> Result<JobView> {
    let missing = || Error::not_found("job with this id");
    let job = jobs::get(&call.app, JobId::parse(call.param("id")).ok_or_else(missing)?).await?;
    job.map(|job| job.value).filter(is_visible).map(JobView::from).ok_or_else(missing)
}

/// Gets one of a tenant's jobs. With the admin key, that of its erasure too.
#[utoipa::path(get, path = "/v1/tenants/{tenant}/jobs/{id}", tag = "jobs",
    responses((status = 200, description = "The job", body = JobView)))]
pub async fn get_tenant_job(call: Call) -> Reply<JobView> {
    let is_its_own = |job: &Job| {
        let is_erasure = job.kind == JobKind::Erase && matches!(call.credential, Credential::AdminKey);
        let is_this_life =
            job.tenant.generation == call.generation() && call.generation() != Generation::NONE;
        job.tenant.id == call.tenant.id && (is_this_life || is_erasure)
    };
    ok(find(&call, is_its_own).await?)
}

/// Gets any job.
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs",
    responses((status = 200, description = "The job", body = JobView)))]
pub async fn get_job(call: Call) -> Reply<JobView> {
    ok(find(&call, |_| true).await?)
}

/// Lists the jobs that have failed, in no order. `repair` runs them again.
#[utoipa::path(get, path = "/v1/jobs/failed", tag = "jobs", params(Paging),
    responses((status = 200, description = "A page", body = List<JobView>)))]
pub async fn list_failed_jobs(call: Call) -> Reply<List<JobView>> {
    let paging: Paging = call.query()?;
    let (failed, next) = jobs::failed(&call.app, paging.cursor(JobId::parse)?, paging.limit()?).await?;
    ok(List {
        items: failed.into_iter().map(|job| job.value.into()).collect(),
        next: next.map(|id| id.to_string()),
    })
}
