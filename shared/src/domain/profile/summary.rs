//! A payload as lines like `customer.name: Ada`, short enough for any chat service.

use super::escape::Escape;
use crate::domain::payload::{self, Members};

/// In UTF-16 units, once escaped. Slack's 3,000 for a block's text is the tightest limit.
const MAX_LENGTH: usize = 2900;
/// No character takes more bytes for each of its units.
const MAX_BYTES: usize = 3 * MAX_LENGTH;
/// What lies deeper is shown as JSON.
const MAX_DEPTH: usize = 8;

pub struct Summary(String);

impl Summary {
    pub fn of(payload: &str) -> Self {
        let mut summary = Self(String::new());
        summary.add("", payload, 0);
        summary
    }

    /// A text that had to be cut ends in `…`.
    pub fn escaped(&self, escape: Escape) -> String {
        let mut kept = self.0.as_str();
        loop {
            let escaped = escape.apply(kept);
            if escaped.encode_utf16().count() <= MAX_LENGTH {
                return escaped.into_owned() + if kept.len() < self.0.len() { "…" } else { "" };
            }
            kept = &kept[..kept.floor_char_boundary(kept.len() * 9 / 10)];
        }
    }

    fn add(&mut self, path: &str, json: &str, depth: usize) {
        let members: Vec<_> = match Members::of(if depth < MAX_DEPTH { json } else { "" }) {
            Members::Array(items) => (0..MAX_BYTES).map(|index| index.to_string()).zip(items).collect(),
            Members::Object(fields) => fields.into_iter().collect(),
        };
        if members.is_empty() {
            return self.add_line(path, json);
        }
        for (name, member) in members {
            if self.0.len() > MAX_BYTES {
                break;
            }
            self.add(&if depth == 0 { name } else { format!("{path}.{name}") }, member.get(), depth + 1);
        }
    }

    fn add_line(&mut self, path: &str, json: &str) {
        let value = payload::string(json).filter(|text| !text.trim().is_empty()).unwrap_or(json.into());
        if !self.0.is_empty() {
            self.0.push('\n');
        }
        let line = path.chars().chain(if path.is_empty() { "" } else { ": " }.chars()).chain(value.chars());
        for c in line.take(MAX_BYTES + 1) {
            match c {
                // Indented, so that a value cannot pass for another field.
                '\n' => self.0 += "\n    ",
                '\r' => {}
                _ if c.is_control() => self.0.push(' '),
                _ => self.0.push(c),
            }
        }
    }
}
