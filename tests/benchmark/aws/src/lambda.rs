//! `tests/bench lambda`: start-up, CPU, memory and size of the release binaries.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench_common::payloads::Payloads;
use bench_common::report::{Samples, milliseconds, print_table, verdict};

use crate::events;
use crate::prices::Meter;
use crate::services::ADMIN_KEY;
use crate::stack::{FUNCTIONS, Invocation, Stack};
use crate::template::Template;
use crate::timeline::Timeline;
use crate::traffic::{Route, Traffic, tenant};

const COLD_STARTS: usize = 15;
/// Lambda gives a function one core's time for each this many megabytes.
const MEGABYTES_A_CORE: f64 = 1769.0;

/// `folder` holds each function as `NAME/bootstrap` and `NAME/bootstrap.zip`.
pub async fn run(template: &Template, folder: &Path) -> Result<()> {
    let mut stack = Stack::start(template, folder, Timeline::new(false)).await?;
    let standard = Traffic { tenants: 1, events: 100, ..Traffic::healthy() };
    standard.register(&mut stack).await?;
    stack.invocations.clear();
    for round in 0..COLD_STARTS {
        stack.running.clear();
        Traffic { events: 1, ..standard.clone() }.send(&mut stack, round).await?;
        Traffic { events: 1, route: Route::Queue, ..standard.clone() }.send(&mut stack, 1000 + round).await?;
        replay(&mut stack, &format!("cold{round}")).await?;
    }
    let cold = std::mem::take(&mut stack.invocations);

    standard.send(&mut stack, COLD_STARTS).await?;
    let busy: Duration = stack.invocations.iter().map(|invocation| invocation.cpu).sum();
    Traffic { events: 20, route: Route::Queue, ..standard.clone() }.send(&mut stack, 2000).await?;
    replay(&mut stack, "warm").await?;
    let warm = std::mem::take(&mut stack.invocations);
    let usual_memory = peak_memory(&stack)?;
    for (route, first) in [(Route::Single, 3000), (Route::Queue, 4000)] {
        let payloads = Payloads::of_size((1 << 20) - 100);
        Traffic { payloads, events: 10, route, ..standard.clone() }.send(&mut stack, first).await?;
    }
    replay(&mut stack, "large").await?;
    let largest_memory = peak_memory(&stack)?;

    let mut rows = Vec::new();
    for (position, name) in FUNCTIONS.into_iter().enumerate() {
        let start = median(&cold, name, |one| one.cold);
        let zip = folder.join(name).join("bootstrap.zip");
        let zip = zip.metadata().with_context(|| format!("reading {}", zip.display()))?.len() as f64 / 1e6;
        let memory = usual_memory[position];
        rows.push(vec![
            format!("`{name}`"),
            format!("{start:.0} ms"),
            format!("{:.0} ms", median(&cold, name, |one| one.cold.and(Some(one.stand_ins)))),
            format!("{:.0} ms", median(&cold, name, |one| one.cold.and(Some(one.cpu)))),
            format!("{:.2} ms", median(&warm, name, |one| Some(one.cpu))),
            format!("{memory:.0} MB"),
            format!("{:.0} MB", largest_memory[position]),
            format!("{zip:.1} MB"),
            verdict("50 ms, 40 MB, 8 MB", start < 50.0 && memory < 40.0 && zip < 8.0),
        ]);
    }
    let header = [
        "Function",
        "Start to first answer",
        "Of which stand-ins",
        "Cold CPU",
        "Warm CPU an invocation",
        "Resident",
        "With 1 MiB events",
        "Zip",
        "Goals",
    ];
    print_table(&header, &rows);
    let each = busy / standard.events as u32;
    let dollars = each.as_secs_f64() * MEGABYTES_A_CORE * Meter::MegabyteSeconds.dollars_per_million("arm64");
    println!(
        "An event takes {:.2} ms of CPU in all functions. On cores as fast, that adds ${dollars:.2} a million.",
        milliseconds(each)
    );
    Ok(())
}

/// A WebSocket client connects, is sent the whole log, and leaves.
async fn replay(stack: &mut Stack<'_>, connection: &str) -> Result<()> {
    let event = |kind, body| events::websocket(kind, connection, &tenant(0), ADMIN_KEY, body);
    let frames = stack.services.seen.lock().frames;
    stack.invoke("stream", event("CONNECT", None)).await?;
    stack.invoke("stream", event("MESSAGE", Some(r#"{"type":"subscribe","since":0}"#))).await?;
    stack.work(stack.mappings.largest).await?;
    ensure!(stack.services.seen.lock().frames > frames + 1, "the stream replayed nothing");
    stack.invoke("stream", event("DISCONNECT", None)).await.map(drop)
}

fn peak_memory(stack: &Stack) -> Result<Vec<f64>> {
    FUNCTIONS.iter().map(|name| stack.running[name].process.peak_resident_megabytes()).collect()
}

fn median(
    invocations: &[Invocation],
    function: &str,
    figure: impl Fn(&Invocation) -> Option<Duration>,
) -> f64 {
    let own = invocations.iter().filter(|invocation| invocation.function == function);
    own.filter_map(figure).map(milliseconds).collect::<Samples>().median()
}
