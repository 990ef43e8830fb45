//! Keeps a payload's text from becoming markup or a mention, in each language that a body can be in.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// It cannot be seen, and parts a word for whatever looks for mentions or functions.
const ZERO_WIDTH_SPACE: char = '\u{200b}';
/// Percent-encoded, these are no markup, and their link still leads to the same place.
const LINK_MARKS: &str = "_*~`|<>[](){}@\\";

/// A chat service, whose URLs are credentials and whose messages have markup.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Chat {
    Slack,
    Discord,
    Teams,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    None,
    Url,
    Xml,
    SlackPlain,
    SlackMarkup,
    TeamsPlain,
    Markdown,
}

impl Chat {
    /// For a field of an object whose `type` is `kind`. Escapes would show where a service reads no markup.
    pub(super) fn escape_for(self, kind: &str, field: &str) -> Escape {
        match (self, kind, field) {
            _ if ["url", "Url", "_link"].iter().any(|end| field.ends_with(end)) => Escape::None,
            (Self::Slack, "text", _) | (Self::Discord, _, "text" | "username" | "thread_name") => {
                Escape::None
            }
            (Self::Slack, "plain_text", _) => Escape::SlackPlain,
            (Self::Slack, ..) => Escape::SlackMarkup,
            (Self::Teams, "TextRun", _) => Escape::TeamsPlain,
            (Self::Teams | Self::Discord, ..) => Escape::Markdown,
        }
    }
}

/// A character in its text.
struct Spot<'a> {
    before: &'a str,
    after: &'a str,
}

impl Escape {
    pub(super) fn apply(self, text: &str) -> Cow<'_, str> {
        let write = match self {
            Self::None => return text.into(),
            Self::Url => return url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
            Self::Xml => xml,
            Self::SlackPlain => slack_plain,
            Self::SlackMarkup => slack_markup,
            Self::TeamsPlain => chat_plain,
            Self::Markdown => markdown,
        };
        let mut escaped = String::with_capacity(text.len());
        let must_stay_a_link = matches!(self, Self::SlackMarkup | Self::Markdown) && is_link(text);
        for (at, c) in text.char_indices() {
            let spot = Spot { before: &text[..at], after: &text[at + c.len_utf8()..] };
            if must_stay_a_link && LINK_MARKS.contains(c) && !(c == '_' && spot.is_inside_word()) {
                escaped += &format!("%{:02X}", c as u8);
            } else {
                write(&mut escaped, c, &spot);
            }
        }
        escaped.into()
    }
}

fn xml(escaped: &mut String, c: char, _: &Spot) {
    match c {
        '&' => *escaped += "&amp;",
        '<' => *escaped += "&lt;",
        '>' => *escaped += "&gt;",
        '"' => *escaped += "&quot;",
        '\'' => *escaped += "&#39;",
        '\t' | '\n' | '\r' => escaped.push(c),
        // XML cannot hold these, even as references.
        '\0'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
        _ => escaped.push(c),
    }
}

/// Parts mentions, and the `{{DATE()}}` functions of Teams. An email address stays whole.
fn chat_plain(escaped: &mut String, c: char, spot: &Spot) {
    escaped.push(c);
    let names_a_crowd = || ["everyone", "here", "channel"].iter().any(|crowd| spot.after.starts_with(crowd));
    let may_mention = c == '@' && (!spot.is_inside_word() || names_a_crowd());
    if may_mention || c == '{' && (spot.after.starts_with('{') || spot.after.is_empty()) {
        escaped.push(ZERO_WIDTH_SPACE);
    }
}

fn slack_plain(escaped: &mut String, c: char, spot: &Spot) {
    if matches!(c, '&' | '<' | '>') { xml(escaped, c, spot) } else { chat_plain(escaped, c, spot) }
}

/// Slack has no way to escape its marks, so they give way to characters that look like them.
fn slack_markup(escaped: &mut String, c: char, spot: &Spot) {
    let alike = match c {
        '`' => '\u{2cb}',
        '*' if !spot.is_inside_word() => '\u{2217}',
        '_' if !spot.is_inside_word() => '\u{2cd}',
        '~' if !spot.is_inside_word() => '\u{223c}',
        _ => c,
    };
    slack_plain(escaped, alike, spot);
}

fn markdown(escaped: &mut String, c: char, spot: &Spot) {
    let is_mark = match c {
        '\\' | '*' | '~' | '`' | '|' | '[' | ']' | '<' | '>' => true,
        '_' => !spot.is_inside_word(),
        '#' | '-' | '+' | '=' => starts_line(spot.before),
        // The number of a list's item.
        '.' | ')' => {
            let before_number = spot.before.trim_end_matches(|c: char| c.is_ascii_digit());
            before_number.len() < spot.before.len()
                && starts_line(before_number)
                && spot.after.starts_with(' ')
        }
        _ => false,
    };
    if is_mark {
        escaped.push('\\');
    }
    chat_plain(escaped, c, spot);
}

impl Spot<'_> {
    fn is_inside_word(&self) -> bool {
        let is_letter = |c: char| c.is_ascii_alphanumeric();
        self.before.ends_with(is_letter) && self.after.starts_with(is_letter)
    }
}

fn is_link(text: &str) -> bool {
    (text.starts_with("https://") || text.starts_with("http://")) && !text.contains(char::is_whitespace)
}

fn starts_line(before: &str) -> bool {
    before.trim_end_matches([' ', '\t']).chars().next_back().is_none_or(|c| matches!(c, '\n' | '\r'))
}
