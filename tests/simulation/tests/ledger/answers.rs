//! The parts of the API's answers that the checks read.

use serde::Deserialize;

/// An event, as a reader or a receiver gets it.
#[derive(Clone, Debug, Deserialize)]
pub struct Entry {
    pub seq: u64,
    /// `None` once it has been erased.
    pub data: Option<Data>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Data {
    pub n: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    pub id: String,
    pub webhook_id: String,
    pub seq: u64,
    pub status: String,
    pub attempts: usize,
    pub last_error_code: Option<String>,
    pub redelivery_of: Option<String>,
    pub held_by: Option<String>,
    pub resolved_by: Option<String>,
}

impl Delivery {
    pub fn is_pending(&self) -> bool {
        self.status == "pending"
    }
}

/// An event of the tenant `_ops`.
#[derive(Debug, Deserialize)]
pub struct Alert {
    pub event: String,
    pub data: Subject,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub webhook_id: Option<String>,
    pub delivery_id: Option<String>,
}
