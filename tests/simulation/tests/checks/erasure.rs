//! An erasure ends, and leaves none of the tenant's payloads or URLs in the table.

use super::history::History;
use super::timing::REACTION;
use crate::cloud::Services;
use crate::findings::Findings;

pub fn leaves_nothing(services: &Services, findings: &mut Findings) {
    let mut watermarks = Vec::new();
    for tenant in services.world.ledger.lock().tenants.iter().filter(|tenant| tenant.erasure.is_some()) {
        findings.require(tenant.gone_at.is_some(), "erasure", format_args!("{} is still there", tenant.id));
        watermarks.extend(tenant.gone_at.map(|_| tenant.watermark()));
    }
    for watermark in watermarks {
        let left = services.table.lock().find(&watermark);
        findings.require(left.is_none(), "erasure", format_args!("{left:?} is {watermark}"));
    }
}

/// It would never end. With faults, the answer may be to a repeat of a call from before the pause.
pub fn no_drain_starts_in_a_pause(history: &History, findings: &mut Findings) {
    let drain = history.tenant.erasure.as_ref().filter(|erasure| erasure.drains && history.trouble.is_none());
    if let Some(at) = drain.map(|drain| drain.call.end) {
        let was_paused =
            history.webhook.surely(|settings| settings.paused).cover(&(at.saturating_sub(REACTION)..at));
        findings.require(
            !was_paused,
            "erasure",
            format_args!("a drain began while {} was paused", history.id),
        );
    }
}
