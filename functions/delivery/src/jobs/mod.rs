//! Work of any length, done in bounded steps. Every step is safe to repeat.

mod advance;
mod erase;
mod recover;
mod reindex;
mod repair;
mod step;

pub use advance::advance;
