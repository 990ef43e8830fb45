//! Svix's statuses of a message and of an attempt.

use hookwell_shared::Result;
use hookwell_shared::domain::delivery::{self, Attempt, Delivery, Ending};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::query::{self, Query};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Pending = 1,
    Fail = 2,
    Sending = 3,
    Canceled = 4,
}

impl Status {
    pub fn of_attempt(attempt: &Attempt) -> Self {
        if attempt.error.is_none() { Self::Success } else { Self::Fail }
    }

    pub fn of_delivery(delivery: &Delivery) -> Self {
        match delivery.status {
            delivery::Status::Delivered => Self::Success,
            delivery::Status::Failed if delivery.ending == Some(Ending::Cancelled) => Self::Canceled,
            delivery::Status::Failed => Self::Fail,
            delivery::Status::Pending if delivery.attempts.is_empty() => Self::Pending,
            delivery::Status::Pending => Self::Sending,
        }
    }

    /// Older SDKs cannot read `Canceled`, so only callers who ask for `expanded_statuses` get it.
    pub fn shown(self, is_expanded: bool) -> Self {
        if self == Self::Canceled && !is_expanded { Self::Fail } else { self }
    }

    /// The parameter `status`.
    pub fn asked(query: &mut Query) -> Result<Option<Self>> {
        let all = [Self::Success, Self::Pending, Self::Fail, Self::Sending, Self::Canceled];
        let known =
            |number: usize| all.get(number).copied().ok_or_else(|| query::unreadable("status", "use 0 to 4"));
        query.take("status")?.map(known).transpose()
    }
}

/// As two fields, to be flattened into an object.
impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(Some(2))?;
        fields.serialize_entry("status", &(*self as u8))?;
        fields.serialize_entry(
            "statusText",
            ["success", "pending", "fail", "sending", "canceled"][*self as usize],
        )?;
        fields.end()
    }
}
