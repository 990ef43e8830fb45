//! Where a delivery goes. A destination makes one request and judges its answer.

mod http;
mod interface;

pub use http::Http;
pub use interface::{Destination, Failure, Outcome, Refusal, Request, Stage};
