//! Indexing a deleted webhook's deliveries under their tenant.

use hookwell_shared::domain::delivery::Delivery;
use hookwell_shared::domain::job::{Reindex, Work};
use hookwell_shared::domain::tenant::TenantRef;
use hookwell_shared::store::deliveries::{self, By};
use hookwell_shared::store::{listing, log, orphans, table, tenants};
use hookwell_shared::{App, Result};

use super::step::{PAGE, Step};

/// Whoever read the webhook just before its deletion may still create a delivery. So the job goes over them
/// again after a while, until it finds no more.
pub async fn step(app: &App, tenant: &TenantRef, reindex: Reindex) -> Result<Step> {
    if tenants::living(app, tenant).await?.is_none() {
        return Ok(Step::done());
    }
    let (generation, Reindex { webhook, before, is_last_pass }) = (tenant.generation, reindex);
    let mut page = listing::page(app, generation, &[webhook.number], None, before, PAGE).await?;
    page.deliveries.retain(|delivery| !delivery.is_orphan);
    let (found, is_last_pass) = (page.deliveries.len() as u64, is_last_pass && page.deliveries.is_empty());
    let orphan = |delivery: &mut Delivery| !std::mem::replace(&mut delivery.is_orphan, true);
    let saving =
        page.deliveries.into_iter().map(|it| deliveries::update(app, tenant, By::Worker, it, orphan));
    table::concurrently(saving.collect()).await?;

    let step = match page.next {
        before @ Some(_) => Step::then(Work::Reindex(Reindex { webhook, before, is_last_pass })),
        None if is_last_pass => {
            orphans::note_settled(app, generation, &webhook).await.map(|()| Step::done())?
        }
        None => {
            orphans::note_indexed(app, generation, &webhook).await?;
            let again = Reindex { webhook, before: None, is_last_pass: true };
            Step::then(Work::Reindex(again)).after(log::SETTLING_TIME)
        }
    };
    Ok(step.found(found))
}
