//! The one source of chance in a run.

use std::ops::RangeInclusive;
use std::time::Duration;

use hookwell_shared::ports::Random;
use parking_lot::Mutex;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};

pub struct Dice(Mutex<Xoshiro256PlusPlus>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed)))
    }

    pub fn chance(&self, odds: f64) -> bool {
        odds > 0.0 && self.0.lock().random_bool(odds.min(1.0))
    }

    pub fn roll(&self, range: RangeInclusive<usize>) -> usize {
        self.0.lock().random_range(range)
    }

    pub fn millis(&self, range: RangeInclusive<usize>) -> Duration {
        Duration::from_millis(self.roll(range) as u64)
    }

    pub fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.roll(0..=choices.len() - 1)].clone()
    }
}

impl Random for Dice {
    fn fill(&self, bytes: &mut [u8]) {
        self.0.lock().fill_bytes(bytes);
    }
}
