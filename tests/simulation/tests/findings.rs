//! What was found wrong in a run.

use std::collections::BTreeMap;
use std::fmt;

/// The first case of each kind, so that one kind of failure does not hide another.
#[derive(Clone, Debug, Default)]
pub struct Findings(pub BTreeMap<&'static str, String>);

impl Findings {
    pub fn add(&mut self, kind: &'static str, detail: fmt::Arguments) {
        self.0.entry(kind).or_insert_with(|| detail.to_string());
    }

    pub fn require(&mut self, holds: bool, kind: &'static str, detail: fmt::Arguments) {
        if !holds {
            self.add(kind, detail);
        }
    }
}
