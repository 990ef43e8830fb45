//! How a record becomes an item's body: a format version, a compression flag, JSON, and an optional raw tail.

use std::cell::RefCell;
use std::ops::Deref;
use std::time::Duration;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};

use crate::ports::{Condition, Item, Key};
use crate::time::Timestamp;
use crate::{App, Error, Result};

pub const FORMAT_VERSION: u8 = 2;

const PLAIN: u8 = 0;
const ZSTD: u8 = 1;
/// With its keys, a smaller body fits one write unit as it is.
const COMPRESS_ABOVE: usize = 900;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(1).expect("level 1 exists"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

/// A record, with the condition under which it may be written back.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub value: T,
    pub condition: Condition,
}

impl<T> Stored<T> {
    pub fn unsaved(value: T) -> Self {
        Self { value, condition: Condition::Absent }
    }

    pub fn is_saved(&self) -> bool {
        self.condition != Condition::Absent
    }
}

impl<T> Deref for Stored<T> {
    type Target = T;
    fn deref(&self) -> &T {
        &self.value
    }
}

pub(super) fn encode(record: &impl Serialize, tail: &[u8]) -> Bytes {
    let mut body = Vec::with_capacity(512 + tail.len());
    body.extend([FORMAT_VERSION, PLAIN]);
    serde_json::to_writer(&mut body, record).expect("a record serializes");
    body.extend(tail);
    if body.len() <= COMPRESS_ABOVE {
        return body.into();
    }
    let packed =
        COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(&body[2..])).expect("zstd sizes its own buffer");
    [&[FORMAT_VERSION, ZSTD], &packed[..]].concat().into()
}

pub fn decode<T: DeserializeOwned>(item: &Item) -> Result<Stored<T>> {
    decode_with_tail(item).map(|(stored, _)| stored)
}

pub(super) fn decode_with_tail<T: DeserializeOwned>(item: &Item) -> Result<(Stored<T>, Bytes)> {
    let unreadable = |why: &dyn std::fmt::Display| Error::Unreadable(format!("{:?}: {why}", item.key));
    let content: Bytes = match &item.body[..] {
        [1..=FORMAT_VERSION, PLAIN, ..] => item.body.slice(2..),
        [1..=FORMAT_VERSION, ZSTD, packed @ ..] => {
            let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().unwrap_or(0);
            let content = DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(packed, size as usize));
            content.map_err(|error| unreadable(&error))?.into()
        }
        [version, ..] if *version > FORMAT_VERSION => {
            let why = format!(
                "it has format {version} and this release reads up to {FORMAT_VERSION}; upgrade Hookwell"
            );
            return Err(unreadable(&why));
        }
        _ => return Err(unreadable(&"it is not a Hookwell record")),
    };
    let mut records = serde_json::Deserializer::from_slice(&content).into_iter::<T>();
    let value =
        records.next().ok_or_else(|| unreadable(&"it is empty"))?.map_err(|error| unreadable(&error))?;
    let tail = content.slice(records.byte_offset()..);
    Ok((Stored { value, condition: Condition::Version(item.version) }, tail))
}

impl Item {
    pub(super) fn of(app: &App, key: Key, record: &impl Serialize) -> Self {
        Self::with_tail(app, key, record, &[])
    }

    pub(super) fn with_tail(app: &App, key: Key, record: &impl Serialize, tail: &[u8]) -> Self {
        let (version, body) = (app.random().bits(63), encode(record, tail));
        Self { key, version, body, index: None, remove_after: None, announce: false }
    }

    /// Readers hide a record from its expiry on. It is removed a little later, so that the log's
    /// readers can see what has expired, whatever their clocks say.
    pub(super) fn expiring(self, app: &App, expiry: Timestamp) -> Self {
        let margin = (app.settings.retention / 10).clamp(Duration::from_secs(10), Duration::from_secs(3600));
        Self { remove_after: Some(Timestamp((expiry + margin).0.next_multiple_of(1000))), ..self }
    }
}
