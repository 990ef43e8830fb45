//! One HTTP POST to a receiver.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use url::Url;

use crate::domain::tls::Tls;

#[derive(Clone)]
pub struct Post {
    pub url: Url,
    pub headers: Vec<(String, String)>,
    /// Header names go out `Like-This` and not `like-this`, for receivers that mind.
    pub capitalized: bool,
    pub body: Bytes,
    /// With its real key.
    pub tls: Option<Tls>,
    pub timeout: Duration,
    /// The answer's body is worth waiting for until the timeout.
    pub needs_body: bool,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    pub retry_after: Option<String>,
    pub location: Option<String>,
    /// The first 64 KiB.
    pub body: Vec<u8>,
}

/// Why no status came back.
#[derive(Clone, Debug)]
pub struct NoAnswer {
    pub code: ErrorCode,
    /// For the customer who owns the receiver.
    pub message: String,
}

pub use crate::domain::delivery::ErrorCode;

#[async_trait]
pub trait Transport: Send + Sync {
    async fn post(&self, post: Post) -> Result<Answer, NoAnswer>;
}
