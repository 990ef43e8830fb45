//! `tests/bench bill`: dollars for a million events, and for an idle month.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use bench_common::payloads::Payloads;
use bench_common::report::{print_table, verdict, whole};
use serde_json::json;

use crate::dynamo::list;
use crate::prices::{METERS, Meter, Usage, price};
use crate::services::{AWS_CALL, RECEIVER_CALL};
use crate::stack::{Batches, FUNCTIONS};
use crate::template::Template;
use crate::traffic::{Measured, Traffic, measure_sweep};

/// Lambda keeps this many long polls of 20 s open on each queue that it reads.
const POLLERS: f64 = 5.0;
const MINUTES_A_MONTH: usize = 730 * 60;
const POLLS_A_MONTH: f64 = 3.0 * MINUTES_A_MONTH as f64;

pub async fn run(template: &Template, binaries: &Path, github: Option<&Path>, as_json: bool) -> Result<()> {
    let logging = template.setting("api", "LoggingConfig");
    ensure!(logging["SystemLogLevel"] == "WARN", "the bill assumes that Lambda logs no lines of its own");
    let batch_size = |function, kind| template.mappings(function, kind).first()?["BatchSize"].as_u64();
    let sqs = batch_size("delivery", "SQS").context("delivery has no BatchSize")? as usize;
    let stream = batch_size("fanout", "DynamoDB").context("fanout has no BatchSize")? as usize;

    let standard = Traffic { batches: Batches { stream: sqs, sqs }, ..Traffic::standard() };
    let in_hundreds =
        Traffic { events: 300, per_request: 100, batches: Batches { stream, sqs }, ..standard.clone() };
    let single = standard.measure(template, binaries).await?;
    let batched = in_hundreds.measure(template, binaries).await?;
    if as_json {
        let dollars = |measured: &Measured| (measured.usage.dollars_per_million("arm64") * 1e3).round() / 1e3;
        println!("{}", json!({ "single": dollars(&single), "batched": dollars(&batched) }));
        return Ok(());
    }
    print_meters(&single, &batched);

    let mut rows = vec![
        case_row("Standard, published singly", &single, Some(5.0)),
        case_row("Standard, in batches of 100", &batched, Some(3.0)),
    ];
    let github = Payloads::github(github)?;
    let base = || standard.clone();
    let failing = |delays: &[u64]| Traffic {
        status: 503,
        settings: json!({ "retry": { "delaysSeconds": delays } }),
        ..base()
    };
    for (name, traffic) in [
        ("Stream and SQS batches of one", Traffic { batches: Batches { stream: 1, sqs: 1 }, ..base() }),
        ("Ten tenants in every batch", Traffic { tenants: 10, ..base() }),
        ("With a `publish` key", Traffic { with_publish_key: true, ..base() }),
        ("With an `eventId`", Traffic { with_event_id: true, ..base() }),
        ("With an `eventId`, in batches of 100", Traffic { with_event_id: true, ..in_hundreds }),
        ("GitHub's example payloads", Traffic { events: github.distinct(), payloads: github, ..base() }),
        ("Ten webhooks", Traffic { webhooks: 10, events: 50, ..base() }),
        ("An ordered webhook", Traffic { settings: json!({ "ordered": true }), ..base() }),
        // By the first retry, every attempt has failed for a minute. The last 20 to end are too few to be held.
        (
            "A receiver that is down: two attempts each",
            Traffic { attempts: 2, probes: 3 + 20, ..failing(&[80, 30]) },
        ),
        // Too few for their retries to be held.
        ("Deliveries that fail all ten attempts", Traffic { events: 20, attempts: 10, ..failing(&[0; 9]) }),
    ] {
        rows.push(case_row(name, &traffic.measure(template, binaries).await.context(name)?, None));
    }
    let header =
        ["A million events", "arm64", "x86_64", "Write units an event", "Round trips a publish", "Goal"];
    print_table(&header, &rows);
    print_idle_month(template, &measure_sweep(template, binaries).await?);
    print_assumptions(template, sqs, stream);
    Ok(())
}

fn print_meters(single: &Measured, batched: &Measured) {
    let row = |(meter, name): (Meter, &str)| {
        let cells = [single, batched].map(|measured| {
            let amount = measured.usage.get(meter);
            let shown = if amount < 100.0 { format!("{amount:.2}") } else { whole(amount) };
            [shown, format!("${:.3}", amount * meter.dollars_per_million("arm64"))]
        });
        [vec![name.to_owned()], cells.concat()].concat()
    };
    let header =
        ["Standard case, arm64", "Singly: an event", "A million", "In batches of 100: an event", "A million"];
    print_table(&header, &METERS.map(row));
}

fn case_row(name: &str, measured: &Measured, goal: Option<f64>) -> Vec<String> {
    let [arm, x86] = ["arm64", "x86_64"].map(|architecture| measured.usage.dollars_per_million(architecture));
    vec![
        name.into(),
        format!("${arm:.2}"),
        format!("${x86:.2}"),
        format!("{:.2}", measured.usage.get(Meter::WriteUnits)),
        format!("{:.0}", measured.round_trips.median()),
        goal.map(|goal| verdict(&format!("${goal} on arm64"), arm <= goal)).unwrap_or_default(),
    ]
}

fn print_idle_month(template: &Template, sweep: &Usage) {
    let count = |kind| template.resources(kind).len();
    let watched = |alarm: &&serde_json::Value| {
        list(&alarm["Metrics"]).iter().filter(|metric| metric.get("MetricStat").is_some()).count().max(1)
    };
    let alarm_metrics = template.resources("AWS::CloudWatch::Alarm").iter().map(watched).sum();
    let queues = FUNCTIONS.iter().map(|function| template.mappings(function, "SQS").len()).sum();
    let polling = POLLERS * POLLS_A_MONTH * price("per_million", "sqs_requests") / 1e6;
    let items = [
        ("KMS keys", count("AWS::KMS::Key"), price("per_month", "kms_key")),
        ("Secrets", count("AWS::SecretsManager::Secret"), price("per_month", "secret")),
        ("Metrics that alarms watch", alarm_metrics, price("per_month", "alarm_metric")),
        ("Queues that Lambda polls", queues, polling),
        ("Sweeps", MINUTES_A_MONTH, sweep.dollars_per_million("x86_64") / 1e6),
    ];
    let total: f64 = items.iter().map(|(_, count, each)| *count as f64 * each).sum();
    let row = |(name, count, each): (&str, usize, f64)| {
        vec![name.into(), whole(count as f64), format!("${:.2}", count as f64 * each)]
    };
    let mut rows = Vec::from(items.map(row));
    rows.push(vec![
        format!("Total ({})", verdict("goal under $5", total < 5.0)),
        String::new(),
        format!("${total:.2}"),
    ]);
    print_table(&["An idle month", "Count", "Price"], &rows);
}

fn print_assumptions(template: &Template, sqs: usize, stream: usize) {
    let memory = FUNCTIONS
        .map(|function| format!("{function} {}", template.setting(function, "MemorySize")))
        .join(", ");
    let [receiver, aws] = [RECEIVER_CALL, AWS_CALL].map(|wait| wait.as_millis());
    println!(
        "\
- The standard case is a 512 B event without an `eventId`, published with the admin key, for one tenant with one webhook.
- A receiver answers in {receiver} ms and an AWS call in {aws} ms. Billed time is those waits, with calls made together counted once.
- Functions are warm, and their own CPU time is left out; `tests/bench lambda` prices it. Megabytes: {memory}.
- SQS batches are full, at {sqs}; each costs a receive and a delete. Stream batches hold {sqs} single events, or {stream} batched ones.
- Capacity units are dynoxide's. A write whose condition fails is billed by the size of the item that it carried.
- Storage is the growth of the table and its index, with 100 B on each item and entry, kept 30 days with point-in-time recovery.
- Log bytes are the functions' real output, with 26 B on each line, priced at ingestion.
- Bytes out are the requests to receivers and the API's answers, without TCP and TLS overhead.
- Retry schedules are shortened, and the retries of a case fall due together, so they share their runner's invocations.
- An idle month has 730 hours, the template's default parameters, and {POLLERS} long polls of 20 s open on each queue.
- Prices are those of tests/benchmark/aws/prices.yaml, with no free tier."
    );
}
