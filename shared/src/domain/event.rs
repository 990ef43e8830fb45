//! Events, from the caller's draft to the entry that readers see.

use bytes::Bytes;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::check;
use super::ids::{DELIVERY_STRIPES, DeliveryKey};
use crate::json::is_default;
use crate::time::Timestamp;
use crate::{Error, Result};

pub const MAX_DATA_BYTES: usize = 1 << 20;
pub const MAX_DATA_DEPTH: usize = 128;
const MAX_BATCH: usize = 100;
const MAX_NAME_CHARACTERS: usize = 128;
const MAX_CHANNELS: usize = 10;
const MAX_TAGS: usize = 5;
const MAX_RECIPIENTS: usize = 100;
const MAX_LABEL_CHARACTERS: usize = 256;

/// An event that has not been stored yet.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub name: String,
    /// Valid JSON, exactly as the caller wrote it.
    pub data: Bytes,
    pub event_id: Option<String>,
    pub recipients: Option<Vec<String>>,
    pub tags: Vec<String>,
    pub channels: Vec<String>,
    pub poll_only: bool,
    pub traceparent: Option<String>,
}

/// How the caller wrote its events, so that an error can point at one.
#[derive(Clone, Copy)]
pub enum Form {
    Single,
    Batch,
}

impl Form {
    pub fn locate(self, index: usize, error: Error) -> Error {
        match self {
            Self::Single => error,
            Self::Batch => error.within(format!("events[{index}]")),
        }
    }

    pub fn check_count(events: usize) -> Result<()> {
        if events == 0 {
            return Err(Error::invalid("events", "give at least one event"));
        }
        check::at_most("events", events, MAX_BATCH)
    }
}

impl Draft {
    /// Checks the limits, and sorts the lists so that a repeat may give them in any order.
    pub fn checked(mut self) -> Result<Self> {
        check_name(&self.name)?;
        check_data("data", &self.data)?;
        self.event_id.as_deref().map(check_id).transpose()?;
        tidy_labels("tags", &mut self.tags, MAX_TAGS)?;
        self.channels = checked_channels(&self.channels)?;
        self.channels.sort();
        if let Some(recipients) = &mut self.recipients {
            tidy_labels("recipients", recipients, MAX_RECIPIENTS)?;
        }
        Ok(self)
    }

    pub fn event(&self, seq: u64, id: String, created_at: Timestamp, expires_at: Timestamp) -> Event {
        let Self { name, recipients, tags, channels, poll_only, traceparent, .. } = self.clone();
        // Not by `seq`: a webhook that matches every other event would get one stripe.
        let stripe = Sha256::digest(&id)[0] % DELIVERY_STRIPES;
        Event {
            seq,
            id,
            name,
            created_at,
            expires_at,
            recipients,
            tags,
            channels,
            poll_only,
            traceparent,
            stripe,
        }
    }

    /// Equal for a repeat of the same event.
    pub fn fingerprint(&self) -> String {
        let head =
            serde_json::to_vec(&(&self.name, &self.recipients, &self.tags)).expect("strings serialize");
        // No channel adds no bytes, so that fingerprints which were stored without them still match.
        let channels = self.channels.iter().flat_map(|channel| [channel, "\n"]).collect::<String>();
        hex::encode(
            &Sha256::new().chain_update(channels).chain_update(head).chain_update(&self.data).finalize()
                [..16],
        )
    }
}

pub fn is_name(name: &str) -> bool {
    check::is_name(name, MAX_NAME_CHARACTERS, "_.:/- ") && name.trim() == name
}

pub fn check_name(name: &str) -> Result<()> {
    if is_name(name) {
        return Ok(());
    }
    let cure = format!(
        "use 1 to {MAX_NAME_CHARACTERS} characters of A-Z, a-z, 0-9 and _.:/-, with spaces only inside"
    );
    Err(Error::invalid("event", cure))
}

/// An event's or a webhook's, each once.
pub fn checked_channels(channels: &[String]) -> Result<Vec<String>> {
    check::at_most("channels", channels.len(), MAX_CHANNELS)?;
    let distinct: IndexSet<_> = channels.iter().map(|channel| channel.trim()).collect();
    distinct
        .into_iter()
        .map(|channel| check_label("channels", channel).map(|()| channel.to_owned()))
        .collect()
}

pub fn check_id(id: &str) -> Result<()> {
    if (1..=256).contains(&id.len()) && id.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return Ok(());
    }
    Err(Error::invalid("eventId", "use 1 to 256 printable ASCII characters"))
}

/// A tag, a recipient or a token's subject.
pub fn check_label(field: &str, label: &str) -> Result<()> {
    check::label(field, label, 1..=MAX_LABEL_CHARACTERS)?;
    // Labels go into table keys, which are limited in bytes.
    if label.len() > 3 * MAX_LABEL_CHARACTERS {
        return Err(Error::invalid(field, format!("use at most {} bytes", 3 * MAX_LABEL_CHARACTERS)));
    }
    Ok(())
}

pub fn check_data(field: &str, data: &[u8]) -> Result<()> {
    if data.len() > MAX_DATA_BYTES {
        let problem = format!("the limit is {MAX_DATA_BYTES} bytes (1 MiB), and this has {}", data.len());
        return Err(Error::too_large(field, problem));
    }
    if depth(data) > MAX_DATA_DEPTH {
        return Err(Error::invalid(field, format!("nested more than {MAX_DATA_DEPTH} deep")));
    }
    Ok(())
}

fn tidy_labels(field: &str, labels: &mut Vec<String>, max: usize) -> Result<()> {
    check::at_most(field, labels.len(), max)?;
    labels.iter().try_for_each(|label| check_label(field, label))?;
    labels.sort();
    labels.dedup();
    Ok(())
}

/// Of valid JSON. serde_json sets no limit on a raw value.
pub fn depth(json: &[u8]) -> usize {
    let (mut depth, mut deepest) = (0usize, 0);
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'[' | b'{' => {
                depth += 1;
                deepest = deepest.max(depth);
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b'"' => {
                while bytes.find(|byte| matches!(byte, b'"' | b'\\')) == Some(&b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    deepest
}

/// A stored event, but for its payload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// 0 for a test event, which is outside the log.
    pub seq: u64,
    pub id: String,
    pub name: String,
    #[serde(rename = "at")]
    pub created_at: Timestamp,
    #[serde(rename = "until")]
    pub expires_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub recipients: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub channels: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub poll_only: bool,
    #[serde(rename = "trace", default, skip_serializing_if = "is_default")]
    pub traceparent: Option<String>,
    /// Of its first deliveries. Events of format 1 have none, so theirs stay in the first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stripe: u8,
}

impl Event {
    pub fn reference(&self) -> EventRef {
        EventRef { seq: self.seq, id: self.id.clone(), name: self.name.clone(), expires_at: self.expires_at }
    }

    /// The key of this event's first delivery to a webhook.
    pub fn delivery_key(&self, webhook: u32) -> DeliveryKey {
        DeliveryKey { created_at: self.created_at, serial: self.seq, webhook, stripe: self.stripe }
    }

    /// `data` is `None` once erased.
    pub fn entry(self, tenant: &str, data: Option<Bytes>) -> Result<Entry> {
        let data = serde_json::from_slice(data.as_deref().unwrap_or(b"null"))
            .map_err(|error| Error::Unreadable(format!("the payload of event {}: {error}", self.seq)))?;
        let (tenant, created_at) = (tenant.to_owned(), self.created_at.to_string());
        Ok(Entry { seq: self.seq, event_id: self.id, event: self.name, tenant, created_at, data })
    }
}

/// What a delivery keeps of its event, which it may outlive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EventRef {
    pub seq: u64,
    pub id: String,
    pub name: String,
    #[serde(rename = "until")]
    pub expires_at: Timestamp,
}

impl EventRef {
    pub fn is_test(&self) -> bool {
        self.seq == 0
    }
}

/// An event as polling and the stream show it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub seq: u64,
    pub event_id: String,
    pub event: String,
    pub tenant: String,
    #[schema(format = DateTime)]
    pub created_at: String,
    /// The published bytes, or `null` once erased.
    #[schema(value_type = Value)]
    pub data: Box<RawValue>,
}
