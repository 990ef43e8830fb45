//! The narrow interfaces under all of Hookwell's logic. None of them knows what a webhook is.
//!
//! AWS implements them in `crate::aws`, the embedded back end in `hookwell-local`.

mod customer_aws;
mod queue;
mod system;
mod table;
mod transport;

use std::error::Error;

use async_trait::async_trait;

pub use customer_aws::*;
pub use queue::*;
pub use system::*;
pub use table::*;
pub use transport::*;

/// A back end did not answer, or refused for now. A write that ends so may still have happened.
#[derive(Debug, thiserror::Error)]
#[error("{operation} failed")]
pub struct Unavailable {
    pub operation: &'static str,
    #[source]
    pub cause: Box<dyn Error + Send + Sync>,
    /// It was asked for more than it takes in a second.
    pub is_throttled: bool,
}

impl Unavailable {
    pub fn new(operation: &'static str, cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { operation, cause: cause.into(), is_throttled: false }
    }
}

pub type PortResult<T> = Result<T, Unavailable>;

/// The master key of envelope encryption.
#[async_trait]
pub trait Keys: Send + Sync {
    /// Makes a new 256-bit data key and returns it wrapped.
    async fn make_data_key(&self) -> PortResult<Vec<u8>>;
    async fn unwrap_data_key(&self, wrapped: &[u8]) -> PortResult<[u8; 32]>;
}

/// The operator's credential.
#[async_trait]
pub trait AdminKey: Send + Sync {
    /// Whether `digest` is the SHA-256 of a key that is valid now.
    async fn accepts(&self, digest: &[u8; 32]) -> PortResult<bool>;
}

/// Open WebSocket connections.
#[async_trait]
pub trait Sockets: Send + Sync {
    /// Sends one text frame. `false` means that the connection is gone.
    async fn post(&self, connection: &str, frame: String) -> PortResult<bool>;
    /// Closes the connection. One that is already gone is no error.
    async fn close(&self, connection: &str) -> PortResult<()>;
}

/// Stands in for a port that a function has no permission to use.
pub struct Unused;

fn unused<T>(operation: &'static str) -> PortResult<T> {
    Err(Unavailable::new(operation, "this function is not set up for it"))
}

#[async_trait]
impl Keys for Unused {
    async fn make_data_key(&self) -> PortResult<Vec<u8>> {
        unused("making a data key")
    }
    async fn unwrap_data_key(&self, _: &[u8]) -> PortResult<[u8; 32]> {
        unused("unwrapping the data key")
    }
}

#[async_trait]
impl AdminKey for Unused {
    async fn accepts(&self, _: &[u8; 32]) -> PortResult<bool> {
        unused("reading the admin key")
    }
}

#[async_trait]
impl Queue for Unused {
    async fn send(&self, _: Vec<Message>) -> PortResult<()> {
        unused("queueing")
    }
}
