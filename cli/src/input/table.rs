//! A table that was exported as CSV, read as one JSON object a row.

use anyhow::{Context, Result, bail, ensure};
use serde_json::value::{RawValue, to_raw_value};

use crate::api::Object;

/// What a column's cells hold.
#[derive(Clone, Copy)]
pub enum Cell {
    Text,
    Number,
    Boolean,
    List,
    Json,
}

/// The fields that a table can have columns for.
pub type Columns = &'static [(&'static str, Cell)];

/// Gives each row's line number and its object. A row that cannot be read stops it.
pub fn each_row(text: &str, columns: Columns, mut visit: impl FnMut(u64, &str) -> Result<()>) -> Result<()> {
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let delimiter =
        [b'|', b'\t', b';', b','].into_iter().max_by_key(|it| first_line.matches(*it as char).count());
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(delimiter.unwrap_or(b',')).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut header = None;
    for row in reader.from_reader(text.as_bytes()).into_records() {
        let row = row?;
        let line = row.position().map_or(0, csv::Position::line);
        let at_line = || format!("line {line}");
        match &header {
            _ if row.iter().all(str::is_empty) => {}
            None => header = Some(read_header(&row, columns).with_context(at_line)?),
            Some(header) => {
                visit(line, &serde_json::to_string(&object(header, &row).with_context(at_line)?)?)?
            }
        }
    }
    Ok(())
}

/// `None` for a column with no name.
type Header = Vec<Option<(&'static str, Cell)>>;

/// `timeout_seconds` and `Timeout Seconds` both name `timeoutSeconds`.
fn read_header(row: &csv::StringRecord, columns: Columns) -> Result<Header> {
    let mut header = Header::new();
    for title in row {
        let letters = title.replace(['_', ' ', '-'], "");
        let column = columns.iter().find(|(field, _)| field.eq_ignore_ascii_case(&letters)).copied();
        if column.is_none() && !title.is_empty() {
            let fields: Vec<_> = columns.iter().map(|(field, _)| *field).collect();
            bail!(
                "expected JSON, or a CSV header, but {title:.40?} is no field; name the columns from {}",
                fields.join(", ")
            );
        }
        let is_repeat =
            header.iter().flatten().any(|(field, _)| column.is_some_and(|(new, _)| new == *field));
        ensure!(!is_repeat, "there are two columns for {title:?}");
        header.push(column);
    }
    Ok(header)
}

fn object(header: &Header, row: &csv::StringRecord) -> Result<Object> {
    let mut object = Object::default();
    // These are how databases export a NULL.
    for (index, text) in row.iter().enumerate().filter(|(_, text)| !matches!(*text, "" | "NULL" | "\\N")) {
        let column = header.get(index).copied().flatten();
        let (field, cell) = column.with_context(|| {
            format!("cell {} has no column name; quote cells that hold the separator", index + 1)
        })?;
        object.set(field, value(cell, text).with_context(|| field)?);
    }
    Ok(object)
}

fn value(cell: Cell, text: &str) -> Result<Box<RawValue>> {
    Ok(match cell {
        Cell::Text => to_raw_value(text)?,
        Cell::Number => {
            serde_json::from_str(text).ok().with_context(|| format!("{text:?} is not a number"))?
        }
        Cell::Boolean => match text.to_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "1" => to_raw_value(&true)?,
            "false" | "f" | "no" | "n" | "0" => to_raw_value(&false)?,
            _ => bail!("{text:?} is not true or false"),
        },
        Cell::List if !text.starts_with('[') => {
            // PostgreSQL writes an array as `{a,"b c"}`.
            let items =
                text.trim_matches(['{', '}']).split([',', ';']).map(|item| item.trim().trim_matches('"'));
            to_raw_value(&items.filter(|item| !item.is_empty()).collect::<Vec<_>>())?
        }
        Cell::List | Cell::Json => serde_json::from_str(text).context("the cell is not valid JSON")?,
    })
}
