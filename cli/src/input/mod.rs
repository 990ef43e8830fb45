//! Files and standard input, however they were saved.

pub mod records;
pub mod table;
mod text;
pub mod values;

use std::fmt::{self, Display};
use std::fs::File;
use std::io::{self, BufReader};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::api::REQUEST_BYTES;
use text::Lines;

const CHUNK_BYTES: usize = 64 << 10;

/// A path, or `-`.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    File(PathBuf),
    Stdin,
}

impl From<&str> for Source {
    fn from(path: &str) -> Self {
        if path == "-" { Self::Stdin } else { Self::File(path.into()) }
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Stdin => f.write_str("standard input"),
        }
    }
}

impl Source {
    pub fn text(&self) -> Result<String> {
        let mut lines = self.lines()?;
        let mut text = String::new();
        while let Some(line) = lines.next_line().with_context(|| self.to_string())? {
            text.push_str(&line.text);
            ensure!(text.len() <= REQUEST_BYTES, "{self} is larger than the 4 MiB that a request may hold");
        }
        Ok(text)
    }

    /// For a document that is not sent as it stands.
    pub fn long_text(&self) -> Result<String> {
        self.lines()?.rest().with_context(|| self.to_string())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.text()?;
        ensure!(!text.trim().is_empty(), "{self} is empty, where JSON was expected");
        serde_json::from_str(&text).with_context(|| format!("{self} is not the JSON that was expected"))
    }

    /// Only a regular file has a size, and only it can be read twice.
    pub fn size(&self) -> Option<u64> {
        let Self::File(path) = self else { return None };
        path.metadata().ok().filter(|about| about.is_file()).map(|about| about.len())
    }

    fn lines(&self) -> Result<Lines> {
        Ok(Lines::new(match self {
            Self::File(path) => {
                let file = File::open(path).with_context(|| format!("cannot open {self}"))?;
                Box::new(BufReader::with_capacity(CHUNK_BYTES, file))
            }
            Self::Stdin => Box::new(BufReader::with_capacity(CHUNK_BYTES, io::stdin())),
        }))
    }
}

/// Reads the value of a flag that takes `JSON`, `@FILE` or `-`, keeping its spelling.
pub fn json_argument(flag: &str, value: &str) -> Result<Box<RawValue>> {
    match value.strip_prefix('@').or((value == "-").then_some(value)) {
        Some(path) => Source::from(path).json(),
        None => serde_json::from_str(value).with_context(|| {
            format!("{flag} takes JSON such as '{{\"id\":1}}' or '\"text\"', @FILE, or - for standard input")
        }),
    }
}

/// Reads the value of a flag that takes a secret, or `-` to keep it out of the shell's history.
pub fn secret_argument(value: String) -> Result<String> {
    Ok(if value == "-" { Source::Stdin.text()?.trim().to_owned() } else { value })
}
