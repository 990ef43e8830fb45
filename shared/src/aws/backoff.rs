//! Pauses for the retries that the SDK leaves to its caller.

use std::time::Duration;

const PAUSES: u32 = 9;
const FIRST_CEILING: Duration = Duration::from_millis(10);
const LAST_CEILING: Duration = Duration::from_millis(400);

pub struct Backoff {
    pauses: u32,
    most: u32,
}

impl Default for Backoff {
    fn default() -> Self {
        Self::of(PAUSES)
    }
}

impl Backoff {
    pub fn of(most: u32) -> Self {
        Self { pauses: 0, most }
    }

    /// Sleeps for a random, growing time. `false`, at once, when it is time to give up.
    pub async fn pause(&mut self) -> bool {
        if self.pauses == self.most {
            return false;
        }
        let ceiling = LAST_CEILING.min(FIRST_CEILING * 2u32.pow(self.pauses));
        self.pauses += 1;
        tokio::time::sleep(ceiling.mul_f64(rand::random())).await;
        true
    }
}
