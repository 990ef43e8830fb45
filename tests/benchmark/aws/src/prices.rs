//! What AWS meters, and what it charges for each.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::Value;

pub const GIGABYTE: f64 = (1u64 << 30) as f64;

static PRICES: LazyLock<Value> =
    LazyLock::new(|| serde_yaml_ng::from_str(include_str!("../prices.yaml")).expect("prices.yaml is YAML"));

pub fn price(unit: &str, name: &str) -> f64 {
    PRICES[unit][name].as_f64().unwrap_or_else(|| panic!("prices.yaml has no {unit}.{name}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meter {
    HttpRequests,
    Frames,
    Invocations,
    MegabyteSeconds,
    WriteUnits,
    ReadUnits,
    StoredBytes,
    SqsRequests,
    FairRequests,
    KmsCalls,
    SecretCalls,
    LogBytes,
    BytesOut,
}

use Meter::*;

pub const METERS: [(Meter, &str); 13] = [
    (HttpRequests, "HTTP API requests"),
    (Frames, "WebSocket messages"),
    (Invocations, "Lambda invocations"),
    (MegabyteSeconds, "Lambda MB-seconds"),
    (WriteUnits, "DynamoDB write units"),
    (ReadUnits, "DynamoDB read units"),
    (StoredBytes, "Bytes stored for 30 days, with backups"),
    (SqsRequests, "SQS requests"),
    (FairRequests, "SQS requests with fair queuing"),
    (KmsCalls, "KMS calls"),
    (SecretCalls, "Secrets Manager calls"),
    (LogBytes, "Log bytes"),
    (BytesOut, "Bytes out"),
];

impl Meter {
    pub fn dollars_per_million(self, architecture: &str) -> f64 {
        let of_bytes = |per_gigabyte: f64| per_gigabyte * 1e6 / GIGABYTE;
        match self {
            HttpRequests => price("per_million", "http_api_requests"),
            Frames => price("per_million", "websocket_messages"),
            Invocations => price("per_million", "lambda_invocations"),
            MegabyteSeconds => price("per_gigabyte_second", architecture) * 1e6 / 1024.0,
            WriteUnits => price("per_million", "dynamodb_write_units"),
            ReadUnits => price("per_million", "dynamodb_read_units"),
            StoredBytes => of_bytes(
                price("per_month", "dynamodb_gigabyte") + price("per_month", "dynamodb_backup_gigabyte"),
            ),
            SqsRequests => price("per_million", "sqs_requests"),
            FairRequests => price("per_million", "sqs_fair_requests"),
            KmsCalls => price("per_million", "kms_calls"),
            SecretCalls => price("per_million", "secrets_manager_calls"),
            LogBytes => of_bytes(price("per_gigabyte", "logs")),
            BytesOut => of_bytes(price("per_gigabyte", "data_out")),
        }
    }
}

#[derive(Clone, Default)]
pub struct Usage(BTreeMap<Meter, f64>);

impl Usage {
    pub fn add(&mut self, meter: Meter, amount: f64) {
        *self.0.entry(meter).or_default() += amount;
    }

    pub fn get(&self, meter: Meter) -> f64 {
        self.0.get(&meter).copied().unwrap_or_default()
    }

    pub fn plus(mut self, times: f64, other: &Self) -> Self {
        other.0.iter().for_each(|(meter, amount)| self.add(*meter, times * amount));
        self
    }

    /// The price of a million times this usage.
    pub fn dollars_per_million(&self, architecture: &str) -> f64 {
        self.0.iter().map(|(meter, amount)| amount * meter.dollars_per_million(architecture)).sum()
    }
}

#[test]
fn usage_is_priced_in_the_units_of_the_price_list() {
    let dollars = |meter, amount| {
        let mut usage = Usage::default();
        usage.add(meter, amount);
        format!("{:.3}", usage.dollars_per_million("arm64"))
    };
    assert_eq!(dollars(WriteUnits, 4.0), "2.500");
    assert_eq!(dollars(MegabyteSeconds, 1024.0), "13.333");
    assert_eq!(dollars(StoredBytes, GIGABYTE / 1e6), "0.450");
}
