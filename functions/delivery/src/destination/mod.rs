//! Where a delivery goes. A destination makes one request and judges its answer.

mod aws;
mod grants;
mod http;
mod interface;
mod oauth2;

pub use aws::Aws;
pub use http::Http;
pub use interface::{Destination, Failure, Outcome, Refusal, Request, Stage};
