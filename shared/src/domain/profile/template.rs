//! Text with `{placeholders}`, and the facts that they stand for.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use crate::domain::{check, svix};
use crate::time::Timestamp;

/// Everything that a profile may put in a request.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    pub tenant: &'a str,
    pub event: &'a str,
    pub event_id: &'a str,
    pub seq: u64,
    pub created_at: Timestamp,
    /// Valid JSON.
    pub data: &'a [u8],
    pub delivery_id: &'a str,
    pub webhook_id: &'a str,
    /// From 1.
    pub attempt: usize,
    pub now: Timestamp,
}

/// Where a template is used decides what it may hold: a body must be the same on every attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Body,
    Header,
    SignedContent,
}

impl Place {
    fn placeholders(self) -> Vec<&'static str> {
        const OF_EVENT: [&str; 8] =
            ["event", "eventId", "messageId", "svixId", "seq", "tenant", "createdAt", "createdUnix"];
        const OF_ATTEMPT: [&str; 5] = ["deliveryId", "webhookId", "attempt", "timestamp", "timestampMs"];
        match self {
            Self::Body => [&OF_EVENT[..], &["data", "data.some.field", SUMMARY]].concat(),
            Self::Header => [&OF_EVENT[..], &OF_ATTEMPT, &["signature"]].concat(),
            Self::SignedContent => [&OF_EVENT[..], &OF_ATTEMPT, &["data", "body"]].concat(),
        }
    }
}

/// The payload as lines that people can read.
pub(super) const SUMMARY: &str = "dataText";
/// Each step can parse the whole payload once more.
const MAX_PATH_STEPS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

/// A placeholder is a word, which a dot and a path may follow. Braces round anything else are plain text.
pub fn pieces(template: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut rest = template;
    std::iter::from_fn(move || {
        let placeholder = braced(rest).find(|(_, name)| is_placeholder(name));
        let (piece, end) = match placeholder {
            _ if rest.is_empty() => return None,
            Some((0, name)) => (Piece::Placeholder(name), name.len() + 2),
            Some((start, _)) => (Piece::Text(&rest[..start]), start),
            None => (Piece::Text(rest), rest.len()),
        };
        rest = &rest[end..];
        Some(piece)
    })
}

/// What stands in each innermost pair of braces, with the place of the opening one.
fn braced(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('{').filter_map(|(start, _)| {
        let inside = &text[start + 1..];
        let (name, after) = inside.split_at(inside.find(['{', '}'])?);
        after.starts_with('}').then_some((start, name))
    })
}

fn is_placeholder(name: &str) -> bool {
    match name.split_once('.') {
        Some(("data", _)) => true,
        Some(_) => check::is_name(name, 64, "_."),
        None => check::is_name(name, 64, "_"),
    }
}

/// The path in a placeholder like `data.customer.name`.
pub(super) fn payload_path(name: &str) -> Option<&str> {
    name.strip_prefix("data.")
}

pub fn count(template: &str, placeholder: &str) -> usize {
    pieces(template).filter(|piece| *piece == Piece::Placeholder(placeholder)).count()
}

pub fn check(template: &str, place: Place) -> Result<(), String> {
    let known = place.placeholders();
    pieces(template).try_for_each(|piece| {
        let Piece::Placeholder(name) = piece else { return Ok(()) };
        match payload_path(name).filter(|_| place == Place::Body) {
            Some(path) if path.contains('[') || path.split('.').any(str::is_empty) => {
                Err(format!("{{{name}}} is not a path; write one like {{data.items.0.sku}}"))
            }
            Some(path) if path.split('.').count() > MAX_PATH_STEPS => {
                Err(format!("a path has at most {MAX_PATH_STEPS} steps"))
            }
            None if !known.contains(&name) => {
                Err(format!("{{{name}}} cannot be used here; use one of {{{}}}", known.join("} {")))
            }
            _ => Ok(()),
        }
    })
}

/// Refuses what other template languages would fill in, and this one would send as it stands.
pub fn check_for_slips(template: &str) -> Result<(), String> {
    let known = Place::Body.placeholders();
    braced(template).try_for_each(|(start, inside)| {
        let name = inside.trim();
        let is_doubled = template[..start].ends_with('{');
        let is_meant = known.contains(&name) || payload_path(name).is_some();
        if name.starts_with("data[") {
            return Err(format!("{{{name}}} is not a path; write one like {{data.items.0.sku}}"));
        }
        if is_meant && (is_doubled || name != inside) {
            return Err(format!("write {{{name}}} with single braces and no spaces"));
        }
        Ok(())
    })
}

pub(super) enum Filling<'a> {
    Text(Cow<'a, str>),
    Number(u64),
    Json(&'a [u8]),
}

impl<'a> Facts<'a> {
    /// For a preview.
    pub fn example(tenant: &'a str, event: &'a str, data: &'a [u8], now: Timestamp) -> Self {
        let (event_id, delivery_id) =
            ("7c9e6679-7425-40de-944b-e07fc1f90ae7", "16fd2706-8baf-433b-82eb-8c7fada847da");
        Self {
            tenant,
            event,
            event_id,
            seq: 1,
            created_at: now,
            data,
            delivery_id,
            webhook_id: "preview",
            attempt: 1,
            now,
        }
    }

    pub(super) fn filling(&self, placeholder: &str) -> Option<Filling<'a>> {
        Some(match placeholder {
            "event" => Filling::Text(self.event.into()),
            "eventId" => Filling::Text(self.event_id.into()),
            "messageId" => Filling::Text(self.message_id()),
            "svixId" => Filling::Text(svix::message_id(self.tenant, self.seq, self.event_id).into()),
            "seq" => Filling::Number(self.seq),
            "tenant" => Filling::Text(self.tenant.into()),
            "createdAt" => Filling::Text(self.created_at.to_string().into()),
            "createdUnix" => Filling::Number(self.created_at.unix_seconds()),
            "data" => Filling::Json(self.data),
            "deliveryId" => Filling::Text(self.delivery_id.into()),
            "webhookId" => Filling::Text(self.webhook_id.into()),
            "attempt" => Filling::Number(self.attempt as u64),
            "timestamp" => Filling::Number(self.now.unix_seconds()),
            "timestampMs" => Filling::Number(self.now.0),
            _ => return None,
        })
    }

    /// Standard Webhooks joins the id to what it signs with a dot, so the id may not hold one.
    fn message_id(&self) -> Cow<'a, str> {
        if check::is_name(self.event_id, usize::MAX, "_-") {
            return self.event_id.into();
        }
        format!("msg_{}", hex::encode(&Sha256::digest(self.event_id)[..16])).into()
    }

    /// `own` stands for the placeholder that is not a fact: `{body}` or `{signature}`.
    pub fn fill(&self, template: &str, own: &[u8]) -> Vec<u8> {
        let mut filled = Vec::new();
        for piece in pieces(template) {
            match piece {
                Piece::Text(text) => filled.extend(text.as_bytes()),
                Piece::Placeholder("body" | "signature") => filled.extend(own),
                Piece::Placeholder(name) => match self.filling(name) {
                    Some(Filling::Text(text)) => filled.extend(text.as_bytes()),
                    Some(Filling::Number(number)) => filled.extend(number.to_string().as_bytes()),
                    Some(Filling::Json(json)) => filled.extend(json),
                    None => filled.extend(format!("{{{name}}}").as_bytes()),
                },
            }
        }
        filled
    }

    pub fn fill_text(&self, template: &str, own: &str) -> String {
        String::from_utf8_lossy(&self.fill(template, own.as_bytes())).into_owned()
    }
}
