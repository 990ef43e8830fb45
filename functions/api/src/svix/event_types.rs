//! Event types, which are the catalog's entries.

use axum::http::StatusCode;
use hookwell_shared::actions::catalog as actions;
use hookwell_shared::domain::event;
use hookwell_shared::json::present;
use hookwell_shared::store::Reader;
use hookwell_shared::store::catalog::{self, EventType};
use hookwell_shared::{Error, Result, schemas};
use indexmap::IndexMap;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::errors::{renaming, unsupported};
use super::paging::{List, Walk};
use super::query::{self, Query};
use crate::call::Call;
use crate::routes::{NoContent, Reply, created, ok};

/// By version, which is a number.
type Schemas = IndexMap<String, Box<RawValue>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct Fields {
    name: Option<String>,
    description: Option<String>,
    archived: Option<bool>,
    deprecated: Option<bool>,
    #[serde(deserialize_with = "present")]
    schemas: Option<Option<Schemas>>,
    #[serde(deserialize_with = "present")]
    group_name: Option<Option<String>>,
    feature_flag: Option<String>,
    feature_flags: Option<Vec<String>>,
    /// An event type can be sent back as it was read.
    created_at: IgnoredAny,
    updated_at: IgnoredAny,
}

impl Fields {
    /// With `replace`, fields that are left out go back to their defaults.
    fn read(call: &Call, replace: bool) -> Result<Self> {
        let mut fields: Self = call.json()?;
        if fields.feature_flag.is_some() || fields.feature_flags.iter().flatten().next().is_some() {
            return Err(unsupported("featureFlags", "event types that only some customers see"));
        }
        fields.schemas.iter().flatten().flatten().try_for_each(|(_, it)| schemas::check_form(it.get()))?;
        if replace {
            fields
                .description
                .as_ref()
                .ok_or_else(|| Error::invalid("description", "an event type needs one"))?;
            fields.archived.get_or_insert_default();
            fields.deprecated.get_or_insert_default();
            fields.schemas.get_or_insert_default();
            fields.group_name.get_or_insert_default();
        }
        Ok(fields)
    }

    fn apply(&self, name: &str, old: Option<EventType>) -> EventType {
        let mut new = old.unwrap_or_else(|| EventType { name: name.to_owned(), ..EventType::default() });
        new.description = self.description.clone().or(new.description);
        new.archived = self.archived.unwrap_or(new.archived);
        new.deprecated = self.deprecated.unwrap_or(new.deprecated);
        let own = new.svix.get_or_insert_default();
        own.group_name = self.group_name.clone().unwrap_or(own.group_name.take());
        // A schema that did not come through this API is not removed through it.
        if let Some(schemas) = self.schemas.as_ref().filter(|given| given.is_some() || own.schemas.is_some())
        {
            own.schemas = schemas.as_ref().map(|schemas| to_raw_value(schemas).expect("it was JSON"));
            let newest = schemas.iter().flatten().max_by_key(|(version, _)| version.parse::<u64>().ok());
            let newest = newest.map(|(_, schema)| schema);
            // Svix holds no publish to a schema. One that Hookwell enforces stays so while it is the same.
            if newest.map(|it| it.get()) != new.schema.as_ref().map(|it| it.get()) {
                (new.schema, new.is_advisory) = (newest.cloned(), newest.is_some());
                new.example = newest.and_then(|schema| first_example(schema));
            }
        }
        new
    }
}

fn first_example(schema: &RawValue) -> Option<Box<RawValue>> {
    #[derive(Deserialize)]
    struct Described {
        examples: Vec<Box<RawValue>>,
    }
    serde_json::from_str::<Described>(schema.get()).ok()?.examples.into_iter().next()
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct EventTypeView {
    name: String,
    description: String,
    archived: bool,
    deprecated: bool,
    schemas: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    group_name: Option<String>,
    feature_flag: (),
    created_at: String,
    updated_at: String,
}

impl From<EventType> for EventTypeView {
    fn from(event_type: EventType) -> Self {
        let own = event_type.svix.unwrap_or_default();
        let as_first_version = |schema| to_raw_value(&IndexMap::from([("1", schema)])).expect("it was JSON");
        Self {
            name: event_type.name,
            description: event_type.description.unwrap_or_default(),
            archived: event_type.archived,
            deprecated: event_type.deprecated,
            schemas: own.schemas.or_else(|| event_type.schema.map(as_first_version)),
            group_name: own.group_name,
            feature_flag: (),
            created_at: event_type.created_at.to_string(),
            updated_at: event_type.updated_at.to_string(),
        }
    }
}

fn name_in_path(call: &Call) -> &str {
    let name = call.param("name");
    name.strip_suffix('/').unwrap_or(name)
}

fn missing() -> Error {
    Error::not_found("event type of this name")
}

pub async fn named(call: &Call, name: &str) -> Result<EventType> {
    event::check_name(name).map_err(|_| missing())?;
    catalog::get(&mut Reader::fresh(), &call.app, &[name]).await?.remove(0).ok_or_else(missing)?.read()
}

async fn save(
    call: &Call,
    name: &str,
    change: impl Fn(Option<EventType>) -> Result<EventType>,
) -> Result<(EventType, bool)> {
    actions::save(&call.app, call.actor(), name, change).await.map_err(renaming("event", "name"))
}

pub async fn list(call: Call) -> Reply<List<EventTypeView>> {
    let mut query = Query::of(&call);
    let walk = Walk::ordered(&mut query, false)?;
    let (with_archived, with_content) =
        (query.flag("include_archived", false)?, query.flag("with_content", false)?);
    query.finish()?;
    let past = walk.past(|name| event::is_name(name).then_some(name))?;
    let (found, has_more) = catalog::list_from(&call.app, past, walk.is_descending(), walk.limit).await?;
    let last = found.last().filter(|_| has_more).map(|last| last.name.clone());
    let mut page = walk.page();
    for event_type in found.into_iter().filter(|it| with_archived || !it.archived) {
        let view = EventTypeView::from(event_type);
        page.push(
            view.name.clone(),
            EventTypeView { schemas: view.schemas.filter(|_| with_content), ..view },
            0,
        );
    }
    last.into_iter().for_each(|last| page.stop_at(last));
    ok(page.into_list())
}

pub async fn get(call: Call) -> Reply<EventTypeView> {
    ok(named(&call, name_in_path(&call)).await?.into())
}

/// Also brings an archived one back.
pub async fn create(call: Call) -> Reply<EventTypeView> {
    Query::none(&call)?;
    let fields = Fields::read(&call, true)?;
    let name = fields.name.as_deref().unwrap_or_default();
    let change = |old: Option<EventType>| match old {
        Some(old) if !old.archived => {
            Err(Error::refused(409, "event_type_exists", format!("the event type {} exists", old.name)))
        }
        old => Ok(fields.apply(name, old)),
    };
    created(true, save(&call, name, change).await?.0.into())
}

pub async fn put(mut call: Call) -> Reply<EventTypeView> {
    query::take_dry_run(&mut call).await?;
    let (fields, name) = (Fields::read(&call, true)?, name_in_path(&call));
    let (saved, is_new) = save(&call, name, |old| Ok(fields.apply(name, old))).await?;
    created(is_new, saved.into())
}

pub async fn patch(call: Call) -> Reply<EventTypeView> {
    Query::none(&call)?;
    ok(change(&call, &Fields::read(&call, false)?).await?.into())
}

/// Archives it, unless the caller asks to `expunge` it.
pub async fn delete(call: Call) -> NoContent {
    if Query::only_flag(&call, "expunge", false)? {
        catalog::delete(&call.app, &named(&call, name_in_path(&call)).await?.name).await?;
    } else {
        change(&call, &Fields { archived: Some(true), ..Fields::default() }).await?;
    }
    Ok(StatusCode::NO_CONTENT)
}

async fn change(call: &Call, fields: &Fields) -> Result<EventType> {
    let name = name_in_path(call);
    Ok(save(call, name, |old| Ok(fields.apply(name, Some(old.ok_or_else(missing)?)))).await?.0)
}
