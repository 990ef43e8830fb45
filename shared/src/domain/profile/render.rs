//! Filling in a body's template. It is written by hand so that the payload's bytes go in untouched.

use std::borrow::Cow;

use indexmap::IndexMap;

use super::body::BodyTemplate;
use super::escape::{Chat, Escape};
use super::summary::Summary;
use super::template::{Facts, Filling, Piece, SUMMARY, payload_path, pieces};
use crate::domain::content_type::Syntax;
use crate::domain::payload::{self, Document};

/// A bound that follows the payload keeps a small event from taking a large one's memory.
pub fn max_body_bytes(payload_bytes: usize) -> usize {
    4 * payload_bytes + (64 << 10)
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error(
    "the body's template makes over {limit} bytes of this event; the limit is four times the payload and 64 KiB, \
     so repeat less of it"
)]
pub struct BodyTooLarge {
    limit: usize,
}

type Filled<T = ()> = Result<T, BodyTooLarge>;

pub fn body(template: &BodyTemplate, syntax: Syntax, chat: Option<Chat>, facts: &Facts) -> Filled<Vec<u8>> {
    let limit = max_body_bytes(facts.data.len());
    let mut filler = Filler { facts, chat, limit, document: None, summary: None };
    let body = match (template, syntax) {
        (BodyTemplate::Fields(fields), Syntax::Form) => filler.form(fields)?.into_bytes(),
        (BodyTemplate::Text(text), Syntax::Form | Syntax::Xml | Syntax::Text) => {
            let escape = match syntax {
                // A template that is one placeholder alone takes its whole body from the payload.
                _ if whole_placeholder(text).is_some() => Escape::None,
                Syntax::Form => Escape::Url,
                Syntax::Xml => Escape::Xml,
                _ => Escape::None,
            };
            filler.text(text, escape)?.into_bytes()
        }
        _ => {
            let mut json = Vec::with_capacity(facts.data.len() + 256);
            filler.json(template, filler.escape_for(None, ""), &mut json)?;
            json
        }
    };
    filler.check_size(body.len()).map(|()| body)
}

struct Filler<'a> {
    facts: &'a Facts<'a>,
    chat: Option<Chat>,
    limit: usize,
    document: Option<Document<'a>>,
    summary: Option<Summary>,
}

impl<'a> Filler<'a> {
    fn json(&mut self, template: &BodyTemplate, escape: Escape, json: &mut Vec<u8>) -> Filled {
        match template {
            BodyTemplate::Text(text) => match whole_placeholder(text).and_then(|name| self.filling(name)) {
                // A string that needs no escaping keeps its spelling too.
                Some(Filling::Json(value)) if escape == Escape::None || !value.starts_with(b"\"") => {
                    json.extend(value)
                }
                Some(Filling::Number(number)) => write_json(json, &number),
                _ => write_json(json, &self.text(text, escape)?),
            },
            BodyTemplate::List(items) => {
                write_list(json, *b"[]", items, |json, item| self.json(item, escape, json))?;
            }
            BodyTemplate::Fields(fields) => write_list(json, *b"{}", fields, |json, (name, value)| {
                write_json(json, name);
                json.push(b':');
                self.json(value, self.escape_for(fields.get("type"), name), json)
            })?,
            BodyTemplate::Literal(literal) => json.extend(literal.get().as_bytes()),
        }
        self.check_size(json.len())
    }

    fn form(&mut self, fields: &IndexMap<String, BodyTemplate>) -> Filled<String> {
        let mut form = String::new();
        for (name, template) in fields {
            let value = match template {
                BodyTemplate::Text(text) => self.text(text, self.escape_for(None, name))?,
                nested => {
                    let mut json = Vec::new();
                    self.json(nested, self.escape_for(None, name), &mut json)?;
                    String::from_utf8_lossy(&json).into_owned()
                }
            };
            url::form_urlencoded::Serializer::new(&mut form).append_pair(name, &value);
            self.check_size(form.len())?;
        }
        Ok(form)
    }

    fn text(&mut self, template: &str, escape: Escape) -> Filled<String> {
        let mut text = String::new();
        for piece in pieces(template) {
            match piece {
                Piece::Text(fixed) => text += fixed,
                Piece::Placeholder(SUMMARY) => {
                    let payload = self.payload();
                    text += &self.summary.get_or_insert_with(|| Summary::of(payload())).escaped(escape);
                }
                Piece::Placeholder(name) => text += &escape.apply(&self.as_text(name)),
            }
            self.check_size(text.len())?;
        }
        Ok(text)
    }

    fn as_text(&mut self, name: &str) -> Cow<'a, str> {
        match self.filling(name) {
            Some(Filling::Text(text)) => text,
            Some(Filling::Number(number)) => number.to_string().into(),
            Some(Filling::Json(json)) => match str::from_utf8(json).unwrap_or_default() {
                whole if name == "data" => whole.into(),
                "null" => "".into(),
                part => payload::string(part).unwrap_or(part.into()),
            },
            None => format!("{{{name}}}").into(),
        }
    }

    fn filling(&mut self, name: &str) -> Option<Filling<'a>> {
        let Some(path) = payload_path(name) else { return self.facts.filling(name) };
        let payload = self.payload();
        let found = self.document.get_or_insert_with(|| Document::new(payload())).get(path);
        Some(Filling::Json(found.unwrap_or("null").as_bytes()))
    }

    /// Most templates never look into it, so it is read as text only when called for.
    fn payload(&self) -> impl Fn() -> &'a str + use<'a> {
        let data = self.facts.data;
        move || str::from_utf8(data).unwrap_or_default()
    }

    fn escape_for(&self, kind: Option<&BodyTemplate>, field: &str) -> Escape {
        let kind = if let Some(BodyTemplate::Text(kind)) = kind { kind.as_str() } else { "" };
        self.chat.map_or(Escape::None, |chat| chat.escape_for(kind, field))
    }

    fn check_size(&self, bytes: usize) -> Filled {
        if bytes <= self.limit { Ok(()) } else { Err(BodyTooLarge { limit: self.limit }) }
    }
}

fn whole_placeholder(template: &str) -> Option<&str> {
    match pieces(template).next()? {
        Piece::Placeholder(name) if name.len() + 2 == template.len() => Some(name),
        _ => None,
    }
}

fn write_json(json: &mut Vec<u8>, value: &impl serde::Serialize) {
    serde_json::to_writer(json, value).expect("writing to memory cannot fail");
}

fn write_list<T>(
    json: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    mut write_item: impl FnMut(&mut Vec<u8>, T) -> Filled,
) -> Filled {
    json.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            json.push(b',');
        }
        write_item(json, item)?;
    }
    json.push(close);
    Ok(())
}
