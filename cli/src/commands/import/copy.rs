//! Copying Svix's objects to Hookwell, through the API that both have.

use std::cell::RefCell;
use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use hookwell_shared::domain::pattern::canonical;
use hookwell_shared::domain::secret::MASK;
use hookwell_shared::domain::svix::{APPLICATION, ENDPOINT, as_name, is_id};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use super::report::{Report, Tally};
use super::svix::{self, Svix, unless_missing};
use crate::api::{Api, Failure, Object};

const HIDDEN_HEADERS: &str =
    "Svix does not show these headers' values. Set them in Hookwell, and later runs keep them";
const TRANSFORMATIONS: &str =
    "Transformations do not carry over, so these endpoints get the payload as published";
const FEATURE_FLAGS: &str = "Feature flags do not carry over, so every customer sees these event types";
const SHORTENED: &str = "These applications' names were cut to one line of 256 characters";
const LEFT_OVER: &str = "These are in Hookwell and not in Svix. --prune deletes them";
const ADOPTED: &str =
    "These tenants were here already. They take their application's id, name, metadata and rate";
const IN_USE: &str =
    "These are not in Svix, but are kept, since they have events or webhooks of their own here";
const PRUNED: &str = "Deleted, since they are no longer in Svix";

const APPLICATION_FIELDS: [&str; 4] = ["uid", "rateLimit", "throttleRate", "metadata"];
const EVENT_TYPE_FIELDS: [&str; 5] = ["description", "archived", "deprecated", "schemas", "groupName"];
const ENDPOINT_FIELDS: [&str; 11] = [
    "url",
    "description",
    "uid",
    "disabled",
    "eventTypes",
    "filterTypes",
    "channels",
    "rateLimit",
    "throttleRate",
    "metadata",
    "version",
];

#[derive(Default, Deserialize)]
struct Headers {
    headers: IndexMap<String, String>,
    sensitive: Vec<String>,
}

/// Picks one kind's tally.
type Kind = fn(&mut Report) -> &mut Tally;

pub struct Copier {
    source: Svix,
    target: Api,
    is_dry: bool,
    prunes: bool,
    /// The event types that Hookwell has, by their canonical names.
    known_types: RefCell<HashSet<String>>,
    /// The uids that a dry run would have freed by pruning, each after its application's label and a slash if it is an endpoint's.
    freed: RefCell<HashSet<String>>,
    report: RefCell<Report>,
}

impl Copier {
    pub fn new(source: Svix, target: Api, is_dry: bool, prunes: bool) -> Self {
        Self {
            source,
            target,
            is_dry,
            prunes,
            known_types: RefCell::default(),
            freed: RefCell::default(),
            report: RefCell::default(),
        }
    }

    pub fn into_report(self) -> Report {
        self.report.into_inner()
    }

    /// Lists Svix's, and deals with those that only Hookwell has, whose uids may be needed.
    pub async fn applications(&self) -> Result<Vec<Object>> {
        let here = svix::all(self.target.at(["app"]).get()).await?;
        let there = self.source.all(self.source.0.at(["app"]).get()).await?;
        let there = there.context("there is no API of Svix's at --url")?;
        // With the token of another environment, pruning would erase every application.
        let imported: HashSet<_> =
            here.iter().map(|it| it.text("id")).filter(|id| is_id(APPLICATION, id)).collect();
        ensure!(
            !self.prunes || imported.is_empty() || there.iter().any(|it| imported.contains(&it.text("id"))),
            "Svix has none of the applications that are here, so --prune would delete them all; check the token"
        );
        let ids_there: HashSet<_> = there.iter().map(|it| it.text("id")).collect();
        let uids_there: HashSet<_> = there.iter().map(|it| it.text("uid")).collect();
        let mut unused = Vec::new();
        for application in here {
            let id = application.text("id");
            if !imported.contains(&id) {
                if uids_there.contains(&id) {
                    self.note(ADOPTED, id);
                }
            } else if !ids_there.contains(&id) {
                if self.is_in_use(&id).await? { self.note(IN_USE, id) } else { unused.push(application) }
            }
        }
        self.prune(&self.target.at(["app"]), "", APPLICATION, &unused, &there, |it| &mut it.applications)
            .await?;
        Ok(there)
    }

    /// Whether an application holds anything that an import could not bring back.
    async fn is_in_use(&self, id: &str) -> Result<bool> {
        let endpoints = svix::all(self.target.at(["app", id, "endpoint"]).get()).await?;
        let messages: Object =
            svix::read(self.target.at(["app", id, "msg"]).get().query("limit", Some(1))).await?;
        let has_messages = messages.raw("data") != Some("[]") || messages.get("done") != Some(true);
        Ok(has_messages || endpoints.iter().any(|it| !is_id(ENDPOINT, &it.text("id"))))
    }

    pub async fn event_types(&self) -> Result<()> {
        let list = |api: &Api| api.at(["event-type"]).get().query("include_archived", Some(true));
        let there = self.source.all(list(&self.source.0).query("with_content", Some(true))).await?;
        for event_type in there.unwrap_or_default() {
            let name = event_type.text("name");
            if !self.known_types.borrow_mut().insert(canonical(&name)) {
                self.refuse(
                    &name,
                    "another type's name differs only in letter case, and Hookwell takes them for one",
                );
                continue;
            }
            if ["featureFlag", "featureFlags"]
                .iter()
                .any(|it| !matches!(event_type.text(it).as_str(), "" | "[]"))
            {
                self.note(FEATURE_FLAGS, name.clone());
            }
            let (place, fields) =
                (self.target.at(["event-type", &name]), pick(&event_type, &EVENT_TYPE_FIELDS));
            if !self.put(&place, &name, &fields, |it| &mut it.event_types).await? {
                self.known_types.borrow_mut().remove(&canonical(&name));
            }
        }
        let here = svix::all(list(&self.target)).await?;
        self.known_types.borrow_mut().extend(here.iter().map(|it| canonical(&it.text("name"))));
        Ok(())
    }

    pub async fn application(&self, application: &Object) -> Result<()> {
        let id = application.text("id");
        let label = application.get("uid").unwrap_or(id.clone());
        let (from, to) = (self.source.0.at(["app", &id, "endpoint"]), self.target.at(["app", &id]));
        let Some(there) = self.source.all(from.get().query("order", Some("ascending"))).await? else {
            return Ok(());
        };
        let mut fields = pick(application, &APPLICATION_FIELDS);
        let name = as_name(&application.text("name"));
        if name != application.text("name") {
            self.note(SHORTENED, label.clone());
        }
        fields.set("name", name);
        if !self.put(&to, &label, &fields, |it| &mut it.applications).await? {
            return Ok(());
        }

        let (to, label) = (to.at(["endpoint"]), format!("{label}/"));
        let here = unless_missing(svix::all(to.get()).await)?.unwrap_or_default();
        self.prune(&to, &label, ENDPOINT, &here, &there, |it| &mut it.endpoints).await?;
        for endpoint in &there {
            let id = endpoint.text("id");
            let old = here.iter().find(|old| old.text("id") == id);
            self.endpoint(&from.at([&id]), &to.at([&id]), &format!("{label}{id}"), endpoint, old).await?;
        }
        Ok(())
    }

    async fn endpoint(
        &self,
        from: &Api,
        to: &Api,
        label: &str,
        endpoint: &Object,
        old: Option<&Object>,
    ) -> Result<()> {
        let Some(secret) = self.source.get::<Object>(&from.at(["secret"])).await? else { return Ok(()) };
        if secret.text("key").starts_with("whpk_") {
            self.refuse(label, "it signs with a key pair, and Svix does not show the private key");
            return Ok(());
        }
        let Some(Headers { mut headers, sensitive }) = self.source.get(&from.at(["headers"])).await? else {
            return Ok(());
        };
        // Hookwell forgets an endpoint's headers when its URL moves to another origin.
        let origin = |it: &Object| it.text("url").parse::<url::Url>().ok().map(|url| url.origin());
        let mut set_here = Headers::default();
        if !sensitive.is_empty() && old.is_some_and(|old| origin(old) == origin(endpoint)) {
            set_here = svix::read(to.at(["headers"]).get()).await?;
        }
        for name in sensitive {
            if set_here
                .sensitive
                .iter()
                .chain(set_here.headers.keys())
                .any(|it| it.eq_ignore_ascii_case(&name))
            {
                headers.insert(name, MASK.to_owned());
            } else {
                self.note(HIDDEN_HEADERS, format!("{label} {name}"));
            }
        }
        let transformation = self.source.get_optional(&from.at(["transformation"])).await?;
        if transformation.is_some_and(|it| it.get("enabled") == Some(true)) {
            self.note(TRANSFORMATIONS, label.to_owned());
        }

        let types: Option<Vec<String>> = endpoint.get("eventTypes").or(endpoint.get("filterTypes"));
        self.list_missing_types(&types.unwrap_or_default()).await?;
        let mut fields = pick(endpoint, &ENDPOINT_FIELDS).with("secret", secret.get::<String>("key"));
        fields.set("headers", headers);
        self.put(to, label, &fields, |it| &mut it.endpoints).await.map(drop)
    }

    /// An endpoint may still be subscribed to a type that has been expunged. It comes over as archived.
    async fn list_missing_types(&self, names: &[String]) -> Result<()> {
        let is_missing =
            |name: &&String| !self.is_dry && !self.known_types.borrow().contains(&canonical(name));
        for name in names.iter().filter(is_missing) {
            let request =
                self.target.at(["event-type", name]).put(&json!({ "description": "", "archived": true }));
            match request.patient().send().await {
                Ok(_) => _ = self.known_types.borrow_mut().insert(canonical(name)),
                // The endpoint's own refusal will name the type.
                Err(error) if Failure::status_of(&error) == Some(422) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Returns whether Hookwell took it. Only a failure that would befall every object is an error.
    async fn put(&self, place: &Api, label: &str, fields: &Object, kind: Kind) -> Result<bool> {
        let answer = place.put(fields).query("dry_run", self.is_dry.then_some(true)).patient().send().await;
        let owner = &label[..label.find('/').map_or(0, |slash| slash + 1)];
        let is_freed = fields
            .get::<String>("uid")
            .is_some_and(|uid| self.freed.borrow().contains(&format!("{owner}{uid}")));
        match answer {
            Err(error) if is_freed && Failure::status_of(&error) == Some(409) => {
                kind(&mut self.report.borrow_mut()).created += 1;
                Ok(true)
            }
            Ok(answer) => {
                let report = &mut *self.report.borrow_mut();
                let tally = kind(report);
                *(if answer.status == 201 { &mut tally.created } else { &mut tally.updated }) += 1;
                Ok(true)
            }
            Err(error) => match error.downcast_ref() {
                Some(Failure::Refused { status: 400 | 409 | 413 | 422, detail, .. }) => {
                    self.refuse(label, &reason(detail));
                    Ok(false)
                }
                _ => Err(error),
            },
        }
    }

    /// Objects that were made through Hookwell's own API have no such id, and are left alone.
    async fn prune(
        &self,
        list: &Api,
        label: &str,
        prefix: &str,
        here: &[Object],
        there: &[Object],
        kind: Kind,
    ) -> Result<()> {
        let there: HashSet<_> = there.iter().map(|it| it.text("id")).collect();
        for gone in here.iter().filter(|it| is_id(prefix, &it.text("id")) && !there.contains(&it.text("id")))
        {
            let id = gone.text("id");
            if self.prunes && self.is_dry {
                self.freed.borrow_mut().insert(format!("{label}{}", gone.text("uid")));
            }
            self.note(if self.prunes { PRUNED } else { LEFT_OVER }, format!("{label}{id}"));
            if self.prunes && !self.is_dry {
                unless_missing(list.at([&id]).delete().patient().send().await)?;
            }
            kind(&mut self.report.borrow_mut()).deleted += usize::from(self.prunes);
        }
        Ok(())
    }

    fn note(&self, note: &'static str, object: String) {
        self.report.borrow_mut().notes.entry(note).or_default().push(object);
    }

    fn refuse(&self, label: &str, reason: &str) {
        self.report.borrow_mut().refused.push(format!("{label}: {reason}"));
    }
}

fn pick(object: &Object, names: &[&str]) -> Object {
    let mut rest = object.clone();
    names.iter().fold(Object::default(), |picked, name| picked.with(name, rest.remove(name)))
}

/// A 422 has a list of fields in place of a sentence.
fn reason(detail: &str) -> String {
    #[derive(Deserialize)]
    struct Invalid {
        loc: Vec<String>,
        msg: String,
    }
    let body = serde_json::from_str::<Object>(detail).unwrap_or_default();
    match body.get::<Vec<Invalid>>("detail").as_deref() {
        Some([Invalid { loc, msg }, ..]) => format!("{}: {msg}", loc.get(1..).unwrap_or_default().join(".")),
        _ => detail.to_owned(),
    }
}
