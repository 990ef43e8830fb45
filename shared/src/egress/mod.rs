//! The only ways out to receivers: HTTP, and customers' AWS accounts.

pub(crate) mod aws;
mod connector;
mod explain;
mod http;
mod resolver;

pub use aws::AwsEgress;
pub use http::Egress;
