//! The answers to requests with an `Idempotency-Key`, kept encrypted for their repeats.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::table::{self, ALL};
use super::{Stored, layout, vault};
use crate::domain::idempotency::RequestKey;
use crate::domain::ids::Generation;
use crate::ports::{Condition, Item, Key, Range, Write};
use crate::time::Timestamp;
use crate::{App, Result};

const KEPT: Duration = Duration::from_secs(24 * 3600);

#[derive(Serialize, Deserialize)]
pub struct Answer {
    pub status: u16,
    pub body: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    until: Timestamp,
    /// The request's fingerprint and the answer. A hash of a body can give away a weak password in it.
    sealed: String,
}

fn binding(key: &Key) -> String {
    format!("{}/{}", key.partition, key.sort)
}

/// The first answer, if there is one, and the condition under which one may be kept if not.
pub async fn get(app: &App, generation: Generation, request: &RequestKey) -> Result<Stored<Option<Answer>>> {
    let key = layout::answer(generation, &request.scope);
    let Some(Stored { value: record, condition }) = table::get::<Record>(app, key.clone()).await? else {
        return Ok(Stored::unsaved(None));
    };
    if record.until <= app.now() {
        return Ok(Stored { value: None, condition });
    }
    let opened = vault::decrypt::<(String, Answer)>(app, &binding(&key), &record.sealed).await?;
    let (fingerprint, answer) = opened.ok_or_else(|| vault::damaged("a kept answer"))?;
    request.check_repeats(&fingerprint)?;
    Ok(Stored { value: Some(answer), condition })
}

/// The writes that keep an answer. `about` is the `seq` of an event whose payload it may echo.
pub async fn keep(
    app: &App,
    generation: Generation,
    request: &RequestKey,
    answer: &Answer,
    about: Option<u64>,
    condition: Condition,
) -> Result<Vec<Write>> {
    let (key, until) = (layout::answer(generation, &request.scope), app.now() + KEPT);
    let sealed = vault::encrypt(app, &binding(&key), &(&request.fingerprint, answer)).await?;
    let record = Write::Put(Item::of(app, key, &Record { until, sealed }).expiring(app, until), condition);
    let pointer = about.map(|seq| {
        let item = Item::of(app, layout::answer_about(generation, seq, &request.scope), &request.scope);
        Write::Put(item.expiring(app, until), Condition::Always)
    });
    Ok([record].into_iter().chain(pointer).collect())
}

/// Removes the answers that may echo an event's payload.
pub async fn erase_about(app: &App, generation: Generation, seq: u64) -> Result<()> {
    let prefix = layout::answer_about(generation, seq, "");
    let scopes = table::query::<String>(app, &Range::prefixed(prefix.partition, &prefix.sort, ALL)).await?;
    let answers: Vec<_> = scopes.iter().map(|scope| layout::answer(generation, scope)).collect();
    let pointers: Vec<_> = scopes.iter().map(|scope| layout::answer_about(generation, seq, scope)).collect();
    // In this order, a repeat finds what a crash has left.
    table::delete_all(app, answers).await?;
    table::delete_all(app, pointers).await
}
