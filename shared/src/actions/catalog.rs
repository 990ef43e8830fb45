//! Listing event types in the catalog.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Actor;
use crate::domain::pattern::canonical;
use crate::domain::{check, event};
use crate::schemas::{self, Schema, openapi};
use crate::store::catalog::{self, EventType};
use crate::store::table;
use crate::{App, Error, Result};

/// These two bound the work of one import.
const MAX_IMPORTED_TYPES: usize = 1000;
const MAX_IMPORTED_BYTES: usize = 32 << 20;

/// Lists what `change` makes of the type's present listing, if it has one. Returns that, and whether it is new.
pub async fn save(
    app: &App,
    _: Actor<'_>,
    name: &str,
    change: impl Fn(Option<EventType>) -> Result<EventType>,
) -> Result<(EventType, bool)> {
    event::check_name(name)?;
    let checked = |old| {
        let new = change(old)?;
        check_example(&new, compile(&new)?, Instant::now()).map(|()| new)
    };
    catalog::update(app, name, checked).await
}

#[derive(Default)]
pub struct Imported {
    pub created: Vec<String>,
    pub replaced: Vec<String>,
    /// The types whose examples break their own schemas. They are listed without one.
    pub invalid_examples: Vec<String>,
}

/// Lists the webhooks of an OpenAPI document. Nothing is stored unless all are good.
pub async fn import(app: &App, _: Actor<'_>, document: &Value, dry_run: bool) -> Result<Imported> {
    let mut imported = Imported::default();
    let types = read_all(app, document, &mut imported.invalid_examples)?;
    let saving = types.iter().map(async |new| {
        if dry_run {
            return Ok(!catalog::is_listed(app, &new.name).await?);
        }
        // A document says nothing of these, and a publisher whose schema only described must not start to fail.
        let change = |old: Option<EventType>| {
            let EventType { poll_only, is_advisory, mut svix, .. } = old.unwrap_or_default();
            svix.iter_mut().for_each(|own| own.schemas = None);
            Ok(EventType { poll_only, is_advisory: is_advisory || svix.is_some(), svix, ..new.clone() })
        };
        Ok(catalog::update(app, &new.name, change).await?.1)
    });
    for (event_type, is_new) in types.iter().zip(table::concurrently(saving.collect()).await?) {
        if is_new { &mut imported.created } else { &mut imported.replaced }.push(event_type.name.clone());
    }
    Ok(imported)
}

fn read_all(app: &App, document: &Value, invalid_examples: &mut Vec<String>) -> Result<Vec<EventType>> {
    let webhooks = openapi::webhooks(document)?;
    check::at_most("webhooks", webhooks.len(), MAX_IMPORTED_TYPES)?;
    let (mut names, mut bytes, mut checking) = (HashSet::new(), 0, Duration::ZERO);
    let mut checked = |mut event_type: EventType| {
        event::check_name(&event_type.name)?;
        if !names.insert(canonical(&event_type.name)) {
            return Err(Error::invalid("event", "another webhook has this name, or one that reads the same"));
        }
        bytes += event_type.bytes();
        if bytes > MAX_IMPORTED_BYTES {
            return Err(Error::too_large(
                "schema",
                "the schemas come to over 32 MiB; import the document in parts",
            ));
        }
        // All examples share one request's time for checks, and compiling uses none of it.
        let schema = compile(&event_type)?;
        let began = Instant::now() - checking;
        if check_example(&event_type, schema, began).is_err() {
            invalid_examples.push(event_type.name.clone());
            event_type.example = None;
        }
        checking = began.elapsed();
        catalog::check_size(app, &event_type).map(|()| event_type)
    };
    let each = webhooks.into_iter().map(|(name, read)| {
        read().and_then(&mut checked).map_err(|error| error.within(format!("webhooks[{name:.128?}]")))
    });
    each.collect()
}

/// The schema that its payloads are held to.
fn compile(event_type: &EventType) -> Result<Option<Schema>> {
    match &event_type.schema {
        Some(schema) if event_type.is_advisory => schemas::check_form(schema.get()).map(|()| None),
        Some(schema) => Schema::compile(schema.get()).map(Some),
        None => Ok(None),
    }
}

fn check_example(event_type: &EventType, schema: Option<Schema>, began: Instant) -> Result<()> {
    let Some(example) = event_type.example.as_ref().map(|example| example.get().as_bytes()) else {
        return Ok(());
    };
    event::check_data("example", example)?;
    schema.map_or(Ok(()), |schema| schema.check("example", example, began))
}
