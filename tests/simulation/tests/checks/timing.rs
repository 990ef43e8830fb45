//! The times that Hookwell has to keep.

use std::time::Duration;

use crate::ledger::{Request, Webhook};
use crate::spans::{Span, seconds};

/// The longest that a due attempt may wait with nothing to hold it.
pub const BOUND: Duration = seconds(30);
/// Without a fault, the most that passes between a request and the read before it or the write after it.
pub const REACTION: Duration = seconds(3);

/// When the attempt after this one is due, at the earliest and at the latest. `None` if there is none.
pub fn retry_due(webhook: &Webhook, request: &Request) -> Option<Span> {
    let delay =
        webhook.delays.get(request.attempt - 1).filter(|_| !matches!(request.status, Some(200 | 410)))?;
    let delay = seconds((*delay).into());
    let after = |wait: Duration| request.during.end + wait.max(request.retry_after.unwrap_or_default());
    Some(after(delay * 9 / 10)..after(delay * 11 / 10))
}

/// When the last attempt would be due, if all after this one were made on time and failed.
pub fn schedule_end(webhook: &Webhook, request: &Request) -> Span {
    let rest = webhook.delays.get(request.attempt - 1..).unwrap_or_default();
    let delays = seconds(rest.iter().map(|delay| u64::from(*delay)).sum());
    let others = webhook.timeout * rest.len() as u32 + request.retry_after.unwrap_or_default();
    request.during.end + delays * 9 / 10..request.during.end + delays * 11 / 10 + others
}
