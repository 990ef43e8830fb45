//! `tests/bench bill`: dollars for a million events, and for an idle month.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench_common::payloads::Payloads;
use bench_common::report::{print_table, verdict, whole};
use serde_json::{Value, json};

use crate::arrivals::{EVENTS_A_SECOND, Mappings, POLLERS, SHARD_POLL, SHARDS};
use crate::dynamo::list;
use crate::prices::{METERS, Meter, Usage, price};
use crate::services::{AWS_CALL, RECEIVER_CALL};
use crate::stack::FUNCTIONS;
use crate::template::Template;
use crate::traffic::{Route, Traffic, measure_sweep};

const MINUTES_A_MONTH: usize = 730 * 60;
const POLLS_A_MONTH: f64 = 3.0 * MINUTES_A_MONTH as f64;
/// Of everyday events, the part that goes to dead receivers.
const DEAD_SHARE: f64 = 0.01;
/// Published medians: from a write to its stream's function with no window, and from a send to its queue's.
const STREAM_HOP: Duration = Duration::from_millis(213);
const QUEUE_HOP: Duration = Duration::from_millis(16);

/// One of the four figures that `--json` prints.
struct Headline {
    key: &'static str,
    goal: f64,
    usage: Usage,
}

pub async fn run(template: &Template, binaries: &Path, github: Option<&Path>, as_json: bool) -> Result<()> {
    let logging = template.setting("api", "LoggingConfig");
    ensure!(logging["SystemLogLevel"] == "WARN", "the bill assumes that Lambda logs no lines of its own");
    let measure = async |traffic: Traffic| traffic.measure(template, binaries).await;
    let healthy = Traffic::healthy;
    let one_tenant = || Traffic { tenants: 1, events: 100, ..healthy() };
    let failing = |delays: &[u64]| Traffic {
        answer: "503",
        settings: json!({ "retry": { "delaysSeconds": delays } }),
        ..one_tenant()
    };

    let (single, queued) =
        (measure(healthy()).await?, measure(Traffic { route: Route::Queue, ..healthy() }).await?);
    let lone_failure = measure(Traffic { events: 1, attempts: 10, ..failing(&[2; 9]) }).await?.usage;
    let with_dead =
        |usage: &Usage| usage.clone().plus(DEAD_SHARE, &lone_failure).plus(-DEAD_SHARE, &single.usage);
    let bulk = Traffic {
        payloads: Payloads::of_size(512),
        events: 300,
        route: Route::BatchesOf(100),
        ..one_tenant()
    };
    // By the first retry, every attempt has failed for a minute. The last 20 to end are too few to be held.
    let down = Traffic { attempts: 2, probes: 3 + 20, events: 300, piles_up: true, ..failing(&[80, 30]) };
    let headlines = [
        Headline { key: "everyday", goal: 9.0, usage: with_dead(&single.usage) },
        Headline { key: "ingested", goal: 8.5, usage: with_dead(&queued.usage) },
        Headline { key: "bulk", goal: 5.5, usage: measure(bulk).await?.usage },
        Headline { key: "deadReceiver", goal: 25.0, usage: measure(down).await?.usage },
    ];
    if as_json {
        let figure = |it: &Headline| (it.key, (it.usage.dollars_per_million("arm64") * 1e3).round() / 1e3);
        println!("{}", headlines.iter().map(figure).collect::<Value>());
        return Ok(());
    }
    print_meters(&headlines);

    let mut rows: Vec<_> =
        headlines.iter().map(|it| case_row(&format!("`{}`", it.key), &it.usage, Some(it.goal))).collect();
    rows.push(case_row("Healthy receivers only", &single.usage, None));
    rows.push(case_row("A lone delivery that fails all ten attempts", &lone_failure, None));
    let github = Payloads::github(github)?;
    let sized = |bytes, events| Traffic { payloads: Payloads::of_size(bytes), events, ..one_tenant() };
    let set = |settings| Traffic { settings, events: 50, ..one_tenant() };
    let no_retries = json!({ "retry": { "delaysSeconds": [] } });
    for (name, traffic) in [
        ("Without an `eventId`", Traffic { route: Route::WithoutId, ..healthy() }),
        ("GitHub's example payloads", Traffic { events: github.distinct(), payloads: github, ..healthy() }),
        ("100 KB payloads", sized(100_000, 20)),
        ("1 MiB payloads", sized(1 << 20, 5)),
        ("Ten webhooks", Traffic { webhooks: 10, events: 30, tenants: 10, ..healthy() }),
        ("An ordered webhook", set(json!({ "ordered": true }))),
        ("A webhook with a rate limit of 50", set(json!({ "rateLimit": 50 }))),
        (
            "A receiver that hangs, one attempt",
            Traffic { answer: "never", events: 180, piles_up: true, ..set(no_retries) },
        ),
        ("With one stream listener", Traffic { listeners: 1, events: 50, tenants: 10, ..healthy() }),
        ("With 100 stream listeners", Traffic { listeners: 100, events: 6, tenants: 1, ..healthy() }),
    ] {
        rows.push(case_row(name, &measure(traffic).await.context(name)?.usage, None));
    }
    print_table(
        &["A million events", "arm64", "x86_64", "Write units an event", "Read units", "Goal"],
        &rows,
    );
    print_idle_month(template, &measure_sweep(template, binaries).await?);

    let mappings = Mappings::of(template)?;
    // A receiver has its request before its own time and the recording of its answer.
    let hops = STREAM_HOP + (mappings.stream_window - SHARD_POLL) / 2 + QUEUE_HOP;
    let median = single.handling + hops - RECEIVER_CALL - AWS_CALL;
    let goal = verdict("goal under 1 s", median < Duration::from_secs(1));
    println!("The modelled median from publish to receiver is {} ms ({goal}).\n", median.as_millis());
    print_assumptions(template, mappings);
    Ok(())
}

fn print_meters(headlines: &[Headline]) {
    let row = |(meter, name): (Meter, &str)| {
        let cell = |headline: &Headline| {
            let amount = headline.usage.get(meter);
            let shown = if amount < 100.0 { format!("{amount:.2}") } else { whole(amount) };
            format!("{shown}: ${:.2}", amount * meter.dollars_per_million("arm64"))
        };
        [name.to_owned()].into_iter().chain(headlines.iter().map(cell)).collect()
    };
    let keys = headlines.iter().map(|headline| headline.key);
    print_table(
        &["An event: a million, on arm64"].into_iter().chain(keys).collect::<Vec<_>>(),
        &METERS.map(row),
    );
}

fn case_row(name: &str, usage: &Usage, goal: Option<f64>) -> Vec<String> {
    let [arm, x86] = ["arm64", "x86_64"].map(|architecture| usage.dollars_per_million(architecture));
    vec![
        name.into(),
        format!("${arm:.2}"),
        format!("${x86:.2}"),
        format!("{:.1}", usage.get(Meter::WriteUnits)),
        format!("{:.1}", usage.get(Meter::ReadUnits)),
        goal.map(|goal| verdict(&format!("${goal} on arm64"), arm <= goal)).unwrap_or_default(),
    ]
}

fn print_idle_month(template: &Template, sweep: &Usage) {
    let count = |kind| template.resources(kind).len();
    let watched = |alarm: &&Value| {
        list(&alarm["Metrics"]).iter().filter(|metric| metric.get("MetricStat").is_some()).count().max(1)
    };
    let alarm_metrics = template.resources("AWS::CloudWatch::Alarm").iter().map(watched).sum();
    let queues = FUNCTIONS.iter().map(|function| template.mappings(function, "SQS").len()).sum();
    let polling = POLLERS as f64 * POLLS_A_MONTH * price("per_million", "sqs_requests") / 1e6;
    let items = [
        ("KMS keys", count("AWS::KMS::Key"), price("per_month", "kms_key")),
        ("Secrets", count("AWS::SecretsManager::Secret"), price("per_month", "secret")),
        ("Metrics that alarms watch", alarm_metrics, price("per_month", "alarm_metric")),
        ("The heartbeat's metric", 1, price("per_month", "custom_metric")),
        ("Queues that Lambda polls", queues, polling),
        ("Sweeps and heartbeats", MINUTES_A_MONTH, sweep.dollars_per_million("x86_64") / 1e6),
    ];
    let total: f64 = items.iter().map(|(_, count, each)| *count as f64 * each).sum();
    let row = |(name, count, each): (&str, usize, f64)| {
        vec![name.into(), whole(count as f64), format!("${:.2}", count as f64 * each)]
    };
    let mut rows = Vec::from(items.map(row));
    rows.push(vec![
        format!("Total ({})", verdict("goal under $6", total < 6.0)),
        String::new(),
        format!("${total:.2}"),
    ]);
    print_table(&["An idle month", "Count", "Price"], &rows);
}

fn print_assumptions(template: &Template, mappings: Mappings) {
    let memory = FUNCTIONS
        .map(|function| format!("{function} {}", template.setting(function, "MemorySize")))
        .join(", ");
    let [receiver, aws] = [RECEIVER_CALL, AWS_CALL].map(|wait| wait.as_millis());
    let window = mappings.stream_window.as_millis();
    println!(
        "\
- Unless a row says otherwise, {EVENTS_A_SECOND} events a second of 1,000 B arrive at random, each for another tenant with one webhook,
  with an `eventId` and a `publish` key. Payloads are random hex, which compresses to about half.
- `bulk`, `deadReceiver` and the rows for large payloads, ordered, limited and hanging webhooks and 100 listeners have one
  tenant, so the events of a batch share some work. For a receiver that is dead or hangs, all are published before any is sent.
- `everyday` and `ingested` price their 1% for dead receivers as lone deliveries that fail ten attempts.
- A receiver answers in {receiver} ms and an AWS call in {aws} ms. Billed time is those waits, with calls made together counted once,
  and for a receiver that hangs, the real time until its requests time out.
- Functions are warm, and their own CPU time is left out; `tests/bench lambda` prices it. Megabytes: {memory}.
- The stream has {SHARDS} shards, whose records gather for {window} ms. Messages that arrive together are shared among {POLLERS} long polls,
  so most come alone. Each SQS batch costs a receive and a delete, and `ingested` pays for its sender's call too.
- Capacity units are dynoxide's. A write whose condition fails is billed by the size of the item that it carried.
- Storage is the growth of the table and its index, with 100 B on each item and entry, kept 30 days with point-in-time recovery.
- Log bytes are the functions' real output and the API's access log, with 26 B on each line, priced at ingestion.
- Bytes out are the requests to receivers and the API's answers, without TCP and TLS overhead.
- Retry schedules are shortened, and the retries of a case fall due together, so they share their runner's invocations.
- An idle month has 730 hours, the template's default parameters, and {POLLERS} long polls of 20 s open on each queue.
- Prices are those of tests/benchmark/aws/prices.yaml, with no free tier."
    );
}
