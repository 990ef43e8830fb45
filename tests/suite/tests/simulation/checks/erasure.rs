//! An erasure ends, and leaves none of the tenant's payloads or URLs in the table.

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
