//! How large a run is, and how its stack is set up.

use std::time::Duration;

use crate::dice::Dice;
use crate::spans::seconds;

pub const LONG_RETENTION: Duration = seconds(30 * 86_400);

/// What the first tenant publishes at once, beside the few events that every tenant has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Size {
    #[default]
    Small,
    Dozens,
    /// More than a page or a batch holds.
    Hundreds,
    /// Most of them for no webhook, so that it is the log that they strain.
    Thousands,
}

impl Size {
    /// Large runs cost the most, so they are rare. The periods are primes, so that each size meets
    /// every other choice that is made by the seed's number.
    pub fn of(seed: u64) -> Self {
        match (seed % 499, seed % 67, seed % 13) {
            (101, ..) => Self::Thousands,
            (_, 7, _) => Self::Hundreds,
            (.., 3) => Self::Dozens,
            _ => Self::Small,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Workers {
    pub first: usize,
    pub retry: usize,
}

#[derive(Debug)]
pub struct Shape {
    pub size: Size,
    pub burst: usize,
    pub burst_at: Duration,
    pub tenants: usize,
    pub workers: Workers,
    pub retention: Duration,
    /// The longest that the table keeps an item past its time.
    pub removal_lag: Duration,
}

impl Shape {
    pub fn draw(dice: &Dice, size: Size) -> Self {
        let burst = match size {
            Size::Small => 0,
            Size::Dozens => dice.roll(25..=60),
            Size::Hundreds => dice.pick(&[130, 130, 130, 260, 260, 550, 1100]),
            Size::Thousands => dice.roll(2300..=2800),
        };
        let workers = dice.pick(&[2, 20, 20]);
        Self {
            size,
            burst,
            burst_at: dice.millis(1000..=8000),
            tenants: dice.pick(&[1, 1, 2, 2, 3]),
            workers: Workers { first: workers, retry: workers },
            retention: if dice.chance(0.15) { seconds(dice.pick(&[180, 900])) } else { LONG_RETENTION },
            removal_lag: seconds(dice.pick(&[0, 600, 2 * 86_400])),
        }
    }

    pub fn has_expiry(&self) -> bool {
        self.retention < LONG_RETENTION
    }
}
