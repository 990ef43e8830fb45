//! Reading a request back through its profile's templates, to learn what was signed.

use std::collections::HashMap;

use anyhow::{Context, Result};
use hookwell_shared::domain::profile::template::{Piece, count, pieces};
use hookwell_shared::domain::profile::{BodyTemplate, Profile};

use crate::api::Object;

pub type Headers = [(String, String)];

/// The values that a request gives for its profile's placeholders.
pub struct Claims<'a> {
    profile: &'a Profile,
    values: HashMap<&'a str, String>,
}

impl<'a> Claims<'a> {
    /// Fails if a header that bears on the signature is missing or misshapen.
    pub fn read(profile: &'a Profile, headers: &Headers, body: &str) -> Result<Self> {
        let mut claims = Self { profile, values: HashMap::new() };
        claims.read_body(&profile.body, body);
        for (name, template) in &profile.headers {
            let value = header(headers, name);
            let captured = value.and_then(|value| capture(template, value));
            let is_signed = |name| name == "signature" || count(&profile.signature.content, name) > 0;
            if placeholders(template).any(is_signed) && captured.is_none() {
                let value = value.with_context(|| format!("the header {name} is missing"))?;
                anyhow::bail!("the header {name} is {value:?}, where {} has {template:?}", profile.name);
            }
            claims.values.extend(captured.into_iter().flatten());
        }
        Ok(claims)
    }

    /// More than one during a rotation.
    pub fn signatures(&self) -> Vec<&str> {
        let all = self.values.get("signature").map_or("", String::as_str);
        let each = match &self.profile.signature.separator {
            Some(separator) => all.split(separator.as_str()).collect(),
            None => vec![all],
        };
        // Signatures of other schemes may follow, such as Stripe's `,v0=`.
        each.into_iter().filter_map(|signature| signature.split([',', ' ']).next()).collect()
    }

    /// In Unix seconds, if the profile signs one.
    pub fn timestamp(&self) -> Result<Option<u64>> {
        let mut units = [("timestamp", 1), ("timestampMs", 1000)].into_iter();
        let Some((name, per_second)) =
            units.find(|(name, _)| count(&self.profile.signature.content, name) > 0)
        else {
            return Ok(None);
        };
        let text = self.value(name)?;
        let number: u64 =
            text.parse().ok().with_context(|| format!("the timestamp {text:?} is not a number"))?;
        Ok(Some(number / per_second))
    }

    /// What the sender signed, had it sent this body.
    pub fn content(&self, body: &str) -> Result<String> {
        let fill = |piece| match piece {
            Piece::Text(text) => Ok(text),
            Piece::Placeholder("body") => Ok(body),
            Piece::Placeholder(name) => self.value(name),
        };
        pieces(&self.profile.signature.content).map(fill).collect()
    }

    fn value(&self, name: &str) -> Result<&str> {
        let value = self.values.get(name).map(String::as_str);
        value.with_context(|| {
            format!("{} signs {{{name}}}, which this request does not carry", self.profile.name)
        })
    }

    fn read_body(&mut self, template: &'a BodyTemplate, json: &str) {
        match template {
            BodyTemplate::Text(text) if text == "{data}" => drop(self.values.insert("data", json.to_owned())),
            BodyTemplate::Text(text) => {
                let value = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
                self.values.extend(capture(text, &value).into_iter().flatten());
            }
            BodyTemplate::Fields(fields) => {
                let object: Object = serde_json::from_str(json).unwrap_or_default();
                for (name, template) in fields {
                    object.raw(name).into_iter().for_each(|json| self.read_body(template, json));
                }
            }
            _ => {}
        }
    }
}

/// Whether the request has a signature where this profile puts it.
pub fn is_signed_as(profile: &Profile, headers: &Headers) -> bool {
    let mut signature_headers =
        profile.headers.iter().filter(|(_, template)| count(template, "signature") > 0);
    signature_headers
        .any(|(name, template)| header(headers, name).and_then(|it| capture(template, it)).is_some())
}

fn header<'h>(headers: &'h Headers, name: &str) -> Option<&'h str> {
    headers.iter().find(|(given, _)| given.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

fn placeholders(template: &str) -> impl Iterator<Item = &str> {
    pieces(template).filter_map(|piece| if let Piece::Placeholder(name) = piece { Some(name) } else { None })
}

/// Each placeholder takes the text up to the template's next fixed part.
fn capture<'t>(template: &'t str, mut text: &str) -> Option<Vec<(&'t str, String)>> {
    let mut captured = Vec::new();
    let mut open = None;
    for piece in pieces(template) {
        match piece {
            Piece::Placeholder(name) => open = Some(name),
            Piece::Text(fixed) => {
                let (before, after) = text.split_once(fixed)?;
                captured.extend(open.take().map(|name| (name, before.to_owned())));
                text = after;
            }
        }
    }
    captured.extend(open.map(|name| (name, text.to_owned())));
    Some(captured)
}
