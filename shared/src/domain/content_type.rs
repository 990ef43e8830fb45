//! A body's `Content-Type`, and the syntax that follows from it.

use super::check;
use crate::{Error, Result};

pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";
const MAX_CHARACTERS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Form,
    /// HTML too.
    Xml,
    Text,
}

impl Syntax {
    pub fn of(content_type: &str) -> Self {
        let (_, subtype) = kinds(content_type).unwrap_or_default();
        let suffix = subtype.rsplit('+').next().unwrap_or_default();
        let known = [
            ("json", Self::Json),
            ("x-www-form-urlencoded", Self::Form),
            ("xml", Self::Xml),
            ("html", Self::Xml),
        ];
        known.iter().find(|(name, _)| name.eq_ignore_ascii_case(suffix)).map_or(Self::Text, |(_, it)| *it)
    }
}

pub fn check(content_type: &str) -> Result<()> {
    let is_token = |text| check::is_name(text, MAX_CHARACTERS, "!#$&^_.+-");
    let is_printable = content_type.bytes().all(|byte| (b' '..=b'~').contains(&byte));
    let is_named = kinds(content_type).is_some_and(|(kind, subtype)| is_token(kind) && is_token(subtype));
    if is_named && is_printable && content_type.len() <= MAX_CHARACTERS {
        return Ok(());
    }
    Err(Error::invalid("contentType", "write it like application/json or text/plain; charset=utf-8"))
}

fn kinds(content_type: &str) -> Option<(&str, &str)> {
    content_type.split(';').next()?.trim_end().split_once('/')
}
