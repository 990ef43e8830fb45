//! A webhook's runner: takes the lease on its backlog, starts requests for a few seconds, and sets its alarm.

mod look;
mod pacer;
mod plan;
mod ramp;
mod run;
mod tasks;

pub use run::run;
