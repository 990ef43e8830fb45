//! What one step of a job comes to.

use std::time::Duration;

use hookwell_shared::domain::job::Work;
use hookwell_shared::ports::Write;
use hookwell_shared::store::log::Page;

/// How many events or deliveries a job handles at once.
pub const PAGE: usize = 100;
/// Long enough for a hole in the log to be filled or sealed.
pub const PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Step {
    /// `None` when the job is done.
    pub rest: Option<Work>,
    pub found: u64,
    pub wait: Duration,
    /// Committed with the job's progress.
    pub writes: Vec<Write>,
}

impl Step {
    pub fn done() -> Self {
        Self::default()
    }

    pub fn then(rest: Work) -> Self {
        Self { rest: Some(rest), ..Self::default() }
    }

    pub fn found(self, found: u64) -> Self {
        Self { found, ..self }
    }

    pub fn after(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }
}

/// How long to wait before reading on.
pub fn wait_at(page: &Page) -> Duration {
    if page.waiting { PAUSE } else { Duration::ZERO }
}
