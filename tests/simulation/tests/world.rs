//! What every part of a run shares: true time, chance, and the record of what happened.

use std::fmt::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::dice::Dice;
use crate::faults::{Fault, Plan};
use crate::ledger::Ledger;
use crate::shape::Shape;

#[derive(Clone)]
pub struct Invocation {
    pub number: usize,
    pub crashed: Arc<Notify>,
}

tokio::task_local!(pub static INVOCATION: Invocation);

/// The number of the invocation that is running this code. 0 outside any.
pub fn invocation() -> usize {
    INVOCATION.try_with(|invocation| invocation.number).unwrap_or(0)
}

pub struct World {
    pub dice: Arc<Dice>,
    pub shape: Shape,
    pub faults: Plan,
    pub ledger: Mutex<Ledger>,
    pub trace: Option<Mutex<String>>,
    started: Instant,
}

impl World {
    pub fn new(dice: Dice, shape: Shape, faults: Plan, traced: bool) -> Arc<Self> {
        let mut ledger = Ledger::default();
        if let Some((fault, _)) = faults.clock_step() {
            ledger.trouble.faults.insert(fault, 1);
        }
        let (ledger, trace) = (Mutex::new(ledger), traced.then(Mutex::default));
        Arc::new(Self { dice: Arc::new(dice), shape, faults, ledger, trace, started: Instant::now() })
    }

    /// True virtual time, from the start of the run.
    pub fn now(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn strikes(&self, fault: Fault) -> bool {
        let now = self.now();
        let strikes = self.dice.chance(self.faults.odds(fault, now));
        if strikes {
            self.note(format_args!("FAULT {fault:?}"));
            self.ledger.lock().trouble.add_fault(fault, invocation(), now);
        }
        strikes
    }

    pub fn note(&self, what: fmt::Arguments) {
        if let Some(trace) = &self.trace {
            writeln!(trace.lock(), "{:.3} #{} {what}", self.now().as_secs_f64(), invocation()).unwrap();
        }
    }

    /// For what is seen to be wrong while the run goes on.
    pub fn complain(&self, kind: &'static str, detail: fmt::Arguments) {
        self.note(format_args!("WRONG {kind}: {detail}"));
        self.ledger.lock().findings.add(kind, detail);
    }

    pub async fn pause(&self, millis: std::ops::RangeInclusive<usize>) {
        tokio::time::sleep(self.dice.millis(millis)).await;
    }

    pub async fn wait_until(&self, time: Duration) {
        tokio::time::sleep_until(self.started + time).await;
    }
}

/// Time passes only when every task is waiting, and tasks run in a fixed order.
pub fn in_virtual_time<T>(run: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(run)
}
