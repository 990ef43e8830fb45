//! The figures that the model takes from template.yaml.

use std::sync::LazyLock;
use std::time::Duration;

use crate::shape::Workers;
use crate::spans::seconds;

pub struct Template {
    pub api_timeout: Duration,
    /// Of the other functions.
    pub timeout: Duration,
    pub visibility: Duration,
    pub max_receives: usize,
    pub stream_record_age: Duration,
    pub workers: Workers,
}

pub static TEMPLATE: LazyLock<Template> = LazyLock::new(|| Template {
    api_timeout: seconds(figure("ApiFunction", "Timeout") as u64),
    timeout: seconds(figure("Globals", "Timeout") as u64),
    visibility: seconds(figure("Resources", "VisibilityTimeout") as u64),
    max_receives: figure("Resources", "maxReceiveCount"),
    stream_record_age: seconds(figure("FanoutFunction", "MaximumRecordAgeInSeconds") as u64),
    workers: Workers {
        first: figure("FirstAttemptConcurrency", "Default"),
        retry: figure("RetryConcurrency", "Default"),
    },
});

/// The first `field` after `section`.
fn figure(section: &str, field: &str) -> usize {
    let template = include_str!("../../../template.yaml");
    let (_, rest) = template.split_once(&format!("{section}:\n")).expect(section);
    let (_, rest) = rest.split_once(&format!(" {field}: ")).expect(field);
    rest.split_whitespace().next().unwrap().parse().expect(field)
}
