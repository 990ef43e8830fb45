//! A receiver that subscribes to a tenant's events.

mod change;
mod fields;
mod receiver;
mod record;
mod templates;

pub use change::{Change, Context};
pub use fields::{RetryDelays, WebhookFields};
pub use record::{MAX_CONCURRENCY, MAX_WEBHOOKS, Webhook, check_id, check_rate_limit};
pub use templates::Templates;
