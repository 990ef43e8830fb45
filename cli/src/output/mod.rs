//! Everything that is printed goes through here, so that no server or file can drive the terminal.

mod file;
mod table;

use std::borrow::Cow;
use std::fmt::{self, Display, Write as _};
use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result};

pub use file::{Readers, WholeFile};
pub use table::{Column, fields, table};

/// Whoever read stdout has gone, as `head` does. It ends a command quietly.
#[derive(Debug)]
pub struct ClosedPipe;

impl Display for ClosedPipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output was closed")
    }
}

impl std::error::Error for ClosedPipe {}

/// Prints one line for people on stdout.
pub fn line(text: impl Display) -> Result<()> {
    lines([text])
}

pub fn lines(texts: impl IntoIterator<Item = impl Display>) -> Result<()> {
    let mut all = String::new();
    for text in texts {
        all.push_str(&escape(&text.to_string()));
        all.push('\n');
    }
    write(&all)
}

/// Prints one line on stderr, which keeps stdout for results.
pub fn note(text: impl Display) {
    let _ = io::stderr().write_all(format!("{}\n", escape(&text.to_string())).as_bytes());
}

/// Prints a JSON document and a line end.
pub fn json(document: &str) -> Result<()> {
    exact(&format!("{}\n", document.trim_end()))
}

/// Gives a pipe or a file these very bytes. A terminal gets them escaped, and a final line end.
pub fn exact(text: &str) -> Result<()> {
    if io::stdout().is_terminal() {
        lines(text.lines().map(|line| line.replace('\t', "    ")))
    } else {
        write(text)
    }
}

/// Puts a JSON document on one line. JSON has raw line ends only between values.
pub fn one_line(document: &str) -> Cow<'_, str> {
    if document.contains('\n') || document.contains('\r') {
        document.replace(['\n', '\r'], " ").into()
    } else {
        document.into()
    }
}

/// `1 event`, `2 events`, `3 deliveries`.
pub fn count(number: impl Display, noun: &str) -> String {
    match (number.to_string(), noun.strip_suffix("ry")) {
        (number, _) if number == "1" => format!("1 {noun}"),
        (number, Some(stem)) => format!("{number} {stem}ries"),
        (number, None) => format!("{number} {noun}s"),
    }
}

/// The first `limit` characters, with a mark if there were more.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    text.char_indices().nth(limit).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]).into())
}

/// Spells out, as JSON would, each character that moves the cursor, hides or reorders text.
fn escape(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        c.is_control()
            || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            c if is_active(c) => _ = write!(escaped, "\\u{:04x}", c as u32),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

fn write(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        other => other.context("cannot write to standard output"),
    }
}
