//! Listing event types in the catalog.

use std::time::Instant;

use super::Actor;
use crate::domain::event;
use crate::schemas::{self, Schema};
use crate::store::catalog::{self, EventType};
use crate::{App, Result};

/// Lists what `change` makes of the type's present listing, if it has one. Returns that, and whether it is new.
pub async fn save(
    app: &App,
    _: Actor<'_>,
    name: &str,
    change: impl Fn(Option<EventType>) -> Result<EventType>,
) -> Result<(EventType, bool)> {
    event::check_name(name)?;
    catalog::update(app, name, |old| change(old).and_then(|new| check(&new).map(|()| new))).await
}

pub(super) fn check(event_type: &EventType) -> Result<()> {
    let compiled = match &event_type.schema {
        Some(schema) if event_type.is_advisory => schemas::check_form(schema.get()).map(|()| None)?,
        Some(schema) => Some(Schema::compile(schema.get())?),
        None => None,
    };
    if let Some(example) = event_type.example.as_ref().map(|example| example.get().as_bytes()) {
        event::check_data("example", example)?;
        compiled.map(|schema| schema.check("example", example, Instant::now())).transpose()?;
    }
    Ok(())
}
