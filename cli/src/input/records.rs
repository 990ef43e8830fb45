//! Files of records. JSON Lines are read as a stream, so that their size does not matter. A JSON array or a
//! CSV table is read whole.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use tokio::sync::mpsc;

use super::Source;
use super::table::{self, Columns};
use crate::output::{self, count};

const BAD_LINES_SHOWN: u64 = 20;

/// What one line said.
pub struct Record<T> {
    pub line: u64,
    /// How many bytes of the source have been read.
    pub progress: u64,
    pub value: T,
}

/// An id, which databases often export as a number.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Id(pub String);

impl TryFrom<Value> for Id {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            other => whole_number(&other)
                .map(|id| Self(id.to_string()))
                .ok_or("an id must be a string or a whole number"),
        }
    }
}

/// Exports from spreadsheets and data frames spell 5 as `5.0` or `"5"`.
pub fn whole_number(value: &Value) -> Option<u64> {
    const EXACT: f64 = (1u64 << 53) as f64;
    let is_whole = |number: &f64| number.fract() == 0.0 && (0.0..EXACT).contains(number);
    let from_text = || value.as_str()?.trim().parse().ok();
    value.as_u64().or_else(from_text).or_else(|| Some(value.as_f64().filter(is_whole)? as u64))
}

/// Parses one line as a JSON object.
pub fn object<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    ensure!(text.starts_with('{'), "expected a JSON object, found {:?}", output::shorten(text, 30));
    serde_json::from_str(text).map_err(|error| {
        // serde_json sees one line at a time, so its own line number would mislead.
        let message = error.to_string().replace(" at line 1 column ", " at column ");
        let cure = match error.is_eof() {
            true => "; each object must be whole on one line",
            false if text.contains('\r') => "; end lines with LF or CRLF, not with CR alone",
            false => "",
        };
        anyhow!("{message}{cure}")
    })
}

/// Names the bad lines of a file before anything is sent. A pipe, which is read once, is checked as it goes.
pub fn check<T>(source: &Source, columns: Columns, mut parse: impl FnMut(&str) -> Result<T>) -> Result<()> {
    if source.size().is_none() {
        return Ok(());
    }
    let mut bad = 0;
    let read = each_record(source, columns, |Record { line, value: text, .. }| {
        if let Err(error) = parse(text) {
            bad += 1;
            if bad <= BAD_LINES_SHOWN {
                output::note(format_args!("{source}: line {line}: {error:#}"));
            }
        }
        Ok(())
    });
    read.context("nothing was imported")?;
    if bad > 0 {
        bail!("nothing was imported, because {source} has {}", count(bad, "bad line"));
    }
    Ok(())
}

/// Parses on another thread, at most `ahead` records in advance. The first error is the last item.
pub fn read<T: Send + 'static>(
    source: &Source,
    columns: Columns,
    ahead: usize,
    mut parse: impl FnMut(&str) -> Result<T> + Send + 'static,
) -> mpsc::Receiver<Result<Record<T>>> {
    let (sender, receiver) = mpsc::channel(ahead);
    let source = source.clone();
    std::thread::spawn(move || {
        let mut empty = true;
        let read = each_record(&source, columns, |Record { line, progress, value: text }| {
            empty = false;
            let value = parse(text).with_context(|| format!("{source}: line {line}"))?;
            let record = Record { line, progress, value };
            sender.blocking_send(Ok(record)).map_err(|_| anyhow!("the import has ended"))
        });
        match read {
            Err(error) => drop(sender.blocking_send(Err(error))),
            Ok(()) if empty => output::note(format_args!("warning: {source} is empty")),
            Ok(()) => {}
        }
    });
    receiver
}

/// Gives each record as JSON. The first character tells the three forms apart. Without `columns`, none is CSV.
fn each_record(
    source: &Source,
    columns: Columns,
    mut visit: impl FnMut(Record<&str>) -> Result<()>,
) -> Result<()> {
    let mut lines = source.lines()?;
    let start = lines.first_character().with_context(|| source.to_string())?;
    if start.is_some_and(|start| start == '[' || start != '{' && !columns.is_empty()) {
        let text = lines.rest().with_context(|| source.to_string())?;
        let size = source.size().unwrap_or_default();
        let last_line = text.lines().count().max(1) as u64;
        let visit = |line, value: &str| visit(Record { line, progress: size * line / last_line, value });
        let read = if start == Some('[') {
            each_element(&text, visit)
        } else {
            table::each_row(&text, columns, visit)
        };
        return read.with_context(|| source.to_string());
    }
    while let Some(line) = lines.next_line().with_context(|| source.to_string())? {
        // Files that were joined with `cat` keep their byte-order marks.
        let text = line.text.trim_start_matches('\u{feff}').trim();
        if !text.is_empty() {
            visit(Record { line: line.number, progress: line.progress, value: text })?;
        }
    }
    Ok(())
}

/// Gives each element with the line on which it starts.
fn each_element(array: &str, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
    let (mut line, mut counted) = (1, 0);
    for element in serde_json::from_str::<Vec<&RawValue>>(array).context("it is not one JSON array")? {
        let start = element.get().as_ptr().addr() - array.as_ptr().addr();
        line += array[counted..start].matches('\n').count() as u64;
        counted = start;
        visit(line, element.get())?;
    }
    Ok(())
}

/// Drawn on stderr, and only if that is a terminal.
pub fn progress_bar(source: &Source) -> Result<ProgressBar> {
    let template = match source.size() {
        Some(_) => "{wide_bar} {percent}%  {msg}  {eta} left",
        None => "{spinner} {msg}  {elapsed}",
    };
    let bar = ProgressBar::with_draw_target(source.size(), ProgressDrawTarget::stderr());
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear))
}

/// Gives ids to lines that have none. An id depends on what the line says and on how many lines said the
/// same before it, not on its place: a rerun finds the same ids even after other lines were mended or added.
#[derive(Default)]
pub struct DerivedIds {
    seen: HashMap<[u8; 16], u32>,
}

impl DerivedIds {
    pub fn next(&mut self, parts: &[&str]) -> String {
        let mut hash = Sha256::new();
        for part in parts {
            hash.update((part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        let mut content = [0; 16];
        content.copy_from_slice(&hash.finalize()[..16]);
        let occurrence = self.seen.entry(content).or_default();
        *occurrence += 1;
        format!("import_{}_{occurrence}", hex::encode(content))
    }
}
