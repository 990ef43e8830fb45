//! Stands in for customers' AWS accounts. The real adapter meets the emulator in tests/stack.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::domain::aws::{Account, Role, Target};
use hookwell_shared::ports::{AwsFailure, AwsMessage, CustomerAws, PortResult, RoleSession};
use parking_lot::Mutex;

pub const OWN_ACCOUNT: &str = "999999999999";

#[derive(Default)]
pub struct Customers {
    /// The external id that each role asks for, if any.
    roles: Mutex<HashMap<String, Option<String>>>,
    refusals: Mutex<VecDeque<&'static str>>,
    sessions: Mutex<usize>,
    sent: Mutex<Vec<(String, AwsMessage)>>,
}

impl Customers {
    pub fn grant(&self, role: &str, external_id: Option<&str>) {
        self.roles.lock().insert(role.into(), external_id.map(String::from));
    }

    /// Refuses the next calls, of any kind, with these codes.
    pub fn refuse_next(&self, codes: &[&'static str]) {
        self.refusals.lock().extend(codes);
    }

    pub fn sessions(&self) -> usize {
        *self.sessions.lock()
    }

    /// Refused ones too.
    pub fn sent_to(&self, target: &str) -> Vec<AwsMessage> {
        self.sent.lock().iter().filter(|(to, _)| to == target).map(|(_, message)| message.clone()).collect()
    }

    fn scripted(&self) -> Result<(), AwsFailure> {
        self.refusals.lock().pop_front().map_or(Ok(()), refusal)
    }
}

fn refusal<T>(code: &str) -> Result<T, AwsFailure> {
    Err(AwsFailure::Refused { code: code.into(), message: "as scripted".into() })
}

#[async_trait]
impl CustomerAws for Customers {
    async fn own_account(&self) -> PortResult<Account> {
        Ok(Account { partition: "aws".into(), id: OWN_ACCOUNT.into() })
    }

    async fn assume_role(
        &self,
        role: &Role,
        external_id: &str,
        _: Duration,
    ) -> Result<RoleSession, AwsFailure> {
        tokio::task::yield_now().await;
        self.scripted()?;
        let roles = self.roles.lock();
        if roles
            .get(&role.to_string())
            .is_none_or(|asked| asked.as_deref().is_some_and(|it| it != external_id))
        {
            return refusal("AccessDenied");
        }
        *self.sessions.lock() += 1;
        Ok(RoleSession {
            access_key_id: "id".into(),
            secret_access_key: "key".into(),
            session_token: "token".into(),
        })
    }

    async fn describe_bus(&self, _: &RoleSession, bus: &Target, _: Duration) -> Result<(), AwsFailure> {
        if bus.name == "missing" { refusal("ResourceNotFoundException") } else { Ok(()) }
    }

    async fn send(
        &self,
        _: &RoleSession,
        target: &Target,
        message: AwsMessage,
        _: Duration,
    ) -> Result<String, AwsFailure> {
        self.sent.lock().push((target.to_string(), message));
        self.scripted().map(|()| "message-1".into())
    }
}
