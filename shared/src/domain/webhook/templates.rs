//! A webhook's own body templates, by event pattern.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::domain::content_type::Syntax;
use crate::domain::pattern::{MAX_PATTERNS, Pattern};
use crate::domain::profile::BodyTemplate;
use crate::domain::profile::template::{self, Place};
use crate::domain::{check, event};
use crate::{Error, Result};

const MAX_BYTES: usize = 32 << 10;
const MAX_DEPTH: usize = 32;
/// One of these in a pattern's place means that the pattern was left out.
const MESSAGE_FIELDS: [&str; 5] = ["text", "content", "blocks", "embeds", "attachments"];

/// They stay JSON until one is needed, since fan-out and the API read webhooks too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Templates(IndexMap<Pattern, Box<RawValue>>);

impl Templates {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// That of the most specific pattern which matches.
    pub fn for_event(&self, name: &str) -> Option<BodyTemplate> {
        let matching = self.0.iter().filter(|(pattern, _)| pattern.matches(name));
        matching.max_by_key(|(pattern, _)| pattern.specificity()).map(|(_, json)| BodyTemplate::parse(json))
    }

    /// Only in a JSON object is a payload's text escaped, and no chat service takes anything else.
    pub fn check_for_chat(&self, content_type: Option<&str>) -> Result<()> {
        if content_type.is_some_and(|own| Syntax::of(own) != Syntax::Json) {
            return Err(Error::invalid("contentType", "a chat message is JSON; leave it out"));
        }
        let Some((pattern, _)) = self.0.iter().find(|(_, json)| !json.get().starts_with('{')) else {
            return Ok(());
        };
        let cure =
            r#"a chat message is an object, like {"text": "…"} for Slack or {"content": "…"} for Discord"#;
        Err(Error::invalid(format!("body[{:?}]", pattern.as_str()), cure))
    }

    /// The same templates, without the spaces between their values.
    pub fn checked(&self) -> Result<Self> {
        check::at_most("body", self.0.len(), MAX_PATTERNS)?;
        let (mut checked, mut bytes) = (Self::default(), 0);
        for (pattern, json) in &self.0 {
            let refusal = |problem: String| Error::invalid(format!("body[{:?}]", pattern.as_str()), problem);
            if let Some(twin) = checked.0.keys().find(|earlier| earlier.is_same_as(pattern)) {
                return Err(refusal(format!("it is the same pattern as {:?}; keep one", twin.as_str())));
            }
            if MESSAGE_FIELDS.contains(&pattern.as_str()) {
                return Err(refusal(
                    r#"put the template under an event pattern, like {"*": {…}}"#.to_owned(),
                ));
            }
            if event::depth(json.get().as_bytes()) > MAX_DEPTH {
                return Err(refusal(format!("nested more than {MAX_DEPTH} deep")));
            }
            if matches!(json.get(), "null" | "\"\"") {
                return Err(refusal("it is empty; give a template, or leave the pattern out".to_owned()));
            }
            let parsed = BodyTemplate::parse(json);
            for text in parsed.strings() {
                template::check_for_slips(text)
                    .and_then(|()| template::check(text, Place::Body))
                    .map_err(refusal)?;
            }
            let compact = to_raw_value(&parsed).expect("a template serializes");
            bytes += compact.get().len();
            if bytes > MAX_BYTES {
                return Err(Error::too_large(
                    "body",
                    format!("the limit is {MAX_BYTES} bytes for all templates"),
                ));
            }
            checked.0.insert(pattern.clone(), compact);
        }
        Ok(checked)
    }
}
