//! Tenants: made on first use, and erased by dropping the one record that leads to the rest.

use super::table::{self, Contention, Fetched};
use super::{Reader, Stored, aliases, layout, log, profiles};
use crate::domain::ids::Generation;
use crate::domain::tenant::{Tenant, TenantRef};
use crate::ports::{Condition, Item, Key, Range, Write};
use crate::{App, Error, Result};

pub async fn get(reader: &mut Reader, app: &App, id: &str) -> Result<Option<Tenant>> {
    reader.get(app, layout::tenant(id)).await
}

/// `None` if it has been erased, even if its id is in use again.
pub async fn living(app: &App, tenant: &TenantRef) -> Result<Option<Tenant>> {
    Ok(stored(app, tenant).await?.map(|stored| stored.value))
}

pub fn living_in(fetched: &Fetched, tenant: &TenantRef) -> Result<Option<Tenant>> {
    let found = fetched.get::<Tenant>(&layout::tenant(&tenant.id))?;
    Ok(found.map(|found| found.value).filter(|found| found.generation == tenant.generation))
}

/// Gets the tenant, making it if this is its first use.
pub async fn open(app: &App, id: &str) -> Result<Tenant> {
    Ok(open_stored(app, id).await?.value)
}

async fn open_stored(app: &App, id: &str) -> Result<Stored<Tenant>> {
    let mut contention = Contention::default();
    loop {
        if let Some(tenant) = table::get(app, layout::tenant(id)).await? {
            return Ok(tenant);
        }
        // Events for it would be taken, and reach none of the application's endpoints.
        let owner = aliases::tenant_id(&mut Reader::fresh(), app, id).await?;
        if owner != id {
            return Err(Error::invalid(
                "tenant",
                format!("this is the Svix id of the tenant {owner:?}; use that"),
            ));
        }
        if !table::put(app, item(app, &blank(app, id)), Condition::Absent).await? {
            contention.pause(app).await?;
        }
    }
}

fn blank(app: &App, id: &str) -> Tenant {
    let generation = Generation(app.random().bits(63).max(1));
    let profile = profiles::of_new_tenant(app, id).map(str::to_owned);
    Tenant { profile, ..Tenant::new(id, generation, app.now(), app.now() + app.settings.retention) }
}

/// Makes it with its settings in one write, unless it exists. Returns the tenant, and whether it is new.
pub async fn create(app: &App, id: &str, set_up: impl Fn(&mut Tenant)) -> Result<(Tenant, bool)> {
    let mut contention = Contention::default();
    loop {
        if let Some(tenant) = table::get(app, layout::tenant(id)).await? {
            return Ok((tenant.value, false));
        }
        let old = Stored::unsaved(blank(app, id));
        let mut tenant = old.value.clone();
        set_up(&mut tenant);
        if save(app, &old, &tenant).await? {
            return Ok((tenant, true));
        }
        contention.pause(app).await?;
    }
}

fn item(app: &App, tenant: &Tenant) -> Item {
    let index = Key::new(layout::TENANT_INDEX, cursor(tenant));
    Item { index: Some(index), ..Item::of(app, layout::tenant(&tenant.id), tenant) }
}

pub async fn configure(app: &App, id: &str, change: impl Fn(&mut Tenant)) -> Result<Tenant> {
    let mut contention = Contention::default();
    loop {
        let old = open_stored(app, id).await?;
        old.check_takes_work()?;
        let mut tenant = Tenant { updated_at: Some(app.now()), ..old.value.clone() };
        change(&mut tenant);
        if save(app, &old, &tenant).await? {
            return Ok(tenant);
        }
        contention.pause(app).await?;
    }
}

/// `false` if another change came first.
async fn save(app: &App, old: &Stored<Tenant>, new: &Tenant) -> Result<bool> {
    let mut writes = vec![Write::Put(item(app, new), old.condition)];
    if new.seq_floor != old.seq_floor {
        writes.push(log::restart_at(app, old, new.seq_floor).await?);
    }
    if old.svix_id.is_none() {
        writes.extend(aliases::add(app, new));
    }
    table::commit(app, writes).await
}

/// `None` if it has been erased.
pub async fn stored(app: &App, tenant: &TenantRef) -> Result<Option<Stored<Tenant>>> {
    let stored = table::get::<Tenant>(app, layout::tenant(&tenant.id)).await?;
    Ok(stored.filter(|stored| stored.generation == tenant.generation))
}

/// The write that stops it taking new work.
pub fn start_draining(app: &App, old: &Stored<Tenant>) -> Write {
    Write::Put(item(app, &Tenant { draining: true, ..old.value.clone() }), old.condition)
}

/// The writes that put all that it holds out of reach.
pub fn delete(old: &Stored<Tenant>) -> Vec<Write> {
    [Write::Delete(layout::tenant(&old.id), old.condition)].into_iter().chain(aliases::remove(old)).collect()
}

/// The tenant's place in a list.
pub fn cursor(tenant: &Tenant) -> String {
    format!("{:012x}{}", tenant.created_at.0, tenant.generation)
}

/// Newest first, with the cursor of the next page.
pub async fn list(app: &App, before: Option<&str>, limit: usize) -> Result<(Vec<Tenant>, Option<String>)> {
    list_from(app, before, true, limit).await
}

/// By age, from past the cursor.
pub async fn list_from(
    app: &App,
    past: Option<&str>,
    descending: bool,
    limit: usize,
) -> Result<(Vec<Tenant>, Option<String>)> {
    if past.is_some_and(|past| past.len() != 28 || !past.bytes().all(|byte| byte.is_ascii_hexdigit())) {
        return Err(Error::bad_cursor());
    }
    let range = Range::prefixed(layout::TENANT_INDEX, "", limit + 2).starting_at(past, descending);
    let mut entries = app.ports.table.query_index(&range).await?;
    entries.retain(|entry| Some(entry.index_sort.as_str()) != past);
    let next = (entries.len() > limit).then(|| entries[limit - 1].index_sort.clone());
    entries.truncate(limit);

    let fetched =
        Fetched::read(app, entries.iter().map(|entry| entry.key.clone()).collect::<Vec<_>>()).await?;
    let mut tenants = Vec::new();
    for entry in entries {
        // The index may still list an erased tenant whose id has been used again.
        let tenant = fetched.get::<Tenant>(&entry.key)?.map(|tenant| tenant.value);
        tenants.extend(tenant.filter(|tenant| entry.index_sort.ends_with(&tenant.generation.to_string())));
    }
    Ok((tenants, next))
}
