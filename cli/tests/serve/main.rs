//! `hookwell serve` as a process: how it starts, stops, crashes and copes with too much.

mod backlogs;
mod crash;
mod disk;
mod limits;
mod overload;
mod receiver;
mod server;
mod start;
mod stop;
mod stream;

use std::time::{Duration, Instant};

/// Far more than any step needs. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(120);

async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Text that does not compress to less than half.
fn noise(bytes: usize) -> String {
    use hookwell_shared::ports::{Random, System};
    let mut random = vec![0; bytes / 2];
    System.fill(&mut random);
    hex::encode(random)
}
