//! Customers' AWS accounts.

use std::time::Duration;

use async_trait::async_trait;

use super::{NoAnswer, PortResult};
use crate::domain::aws::{Account, Role, Target};

/// The temporary credentials of a customer's role. Has no `Debug`, so that it cannot be logged.
#[derive(Clone)]
pub struct RoleSession {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: String,
}

/// How long a `RoleSession` lasts: the most that a role which is assumed by another role allows.
pub const SESSION_TIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
pub struct AwsMessage {
    /// For a bus, its `Detail`.
    pub body: String,
    /// For a queue or a topic.
    pub attributes: Vec<(String, String)>,
    /// For a bus, its `DetailType`.
    pub event: String,
    pub fifo: Option<FifoIds>,
}

#[derive(Clone, Debug)]
pub struct FifoIds {
    pub group: String,
    pub deduplication: String,
}

/// The `Source` of events on a bus.
pub const EVENT_SOURCE: &str = "hookwell";

#[derive(Clone, Debug)]
pub enum AwsFailure {
    /// With AWS's own code and message.
    Refused {
        code: String,
        message: String,
    },
    NoAnswer(NoAnswer),
}

#[async_trait]
pub trait CustomerAws: Send + Sync {
    /// The account that Hookwell runs in.
    async fn own_account(&self) -> PortResult<Account>;

    async fn assume_role(
        &self,
        role: &Role,
        external_id: &str,
        timeout: Duration,
    ) -> Result<RoleSession, AwsFailure>;

    async fn describe_bus(
        &self,
        session: &RoleSession,
        bus: &Target,
        timeout: Duration,
    ) -> Result<(), AwsFailure>;

    /// Returns the id that AWS has given the message.
    async fn send(
        &self,
        session: &RoleSession,
        target: &Target,
        message: AwsMessage,
        timeout: Duration,
    ) -> Result<String, AwsFailure>;
}
