//! Hookwell's documented behaviour, as black-box scenarios. Each runs on the embedded back end and on DynamoDB.

mod access;
mod aws_destinations;
mod catalog;
mod catalog_import;
mod clocks;
mod conventions;
mod custom_profiles;
mod deleted_webhooks;
mod deliveries;
mod egress;
mod erasure;
mod gaps;
mod health;
mod idempotency;
mod inbound;
mod limits;
mod matching;
mod oauth2;
mod ordering;
mod outages;
mod pausing;
mod polling;
mod profiles;
mod publishing;
mod rate_limits;
mod receivers;
mod recovery;
mod repair;
mod retention;
mod retries;
mod runners;
mod secrets;
mod staging;
mod stream;
mod stripes;
mod svix;
mod table;
mod targets;
mod templates;
mod tenants;
mod tls;
mod tokens;
mod vectors;
mod webhooks;

/// What nearly every scenario uses.
mod prelude {
    pub use futures_util::FutureExt;
    pub use futures_util::future::join_all;
    pub use hookwell_suite::signatures::*;
    pub use hookwell_suite::*;
    pub use serde_json::{Value, json};

    /// The fields of a webhook that gets one attempt.
    pub fn no_retries() -> Value {
        retries(&[])
    }

    pub fn retries(delays_seconds: &[u64]) -> Value {
        json!({ "retry": { "delaysSeconds": delays_seconds } })
    }

    #[track_caller]
    pub fn text(value: &Value) -> &str {
        value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
    }

    #[track_caller]
    pub fn array(value: &Value) -> &[Value] {
        value.as_array().unwrap_or_else(|| panic!("{value} is no array"))
    }

    #[track_caller]
    pub fn assert_uuid(value: &Value) {
        let groups: Vec<_> = text(value).split('-').map(|group| hex::decode(group).unwrap().len()).collect();
        assert_eq!(groups, [4, 2, 2, 2, 6], "{value}");
    }

    pub fn distinct(values: &Value) -> usize {
        array(values).iter().collect::<std::collections::HashSet<_>>().len()
    }

    /// Hex digits that hardly compress.
    pub fn noise(length: usize) -> String {
        let mut bytes = vec![0; length.div_ceil(2)];
        aws_lc_rs::rand::fill(&mut bytes).unwrap();
        hex::encode(bytes)[..length].into()
    }
}
