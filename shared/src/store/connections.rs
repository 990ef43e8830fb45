//! Stream connections: each one's credential and its place in the log.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::lease::Leased;
use super::table::{self, ALL, Fetched};
use super::{Reader, layout};
use crate::domain::credential::Presented;
use crate::domain::ids::Generation;
use crate::domain::tenant::TenantRef;
use crate::ports::{Condition, Item, Key, Range};
use crate::time::Timestamp;
use crate::{App, Error, Result};

/// Each listener's token is read for each push, from a partition that gives 3,000 reads a second.
const MAX_LISTENERS: usize = 200;
/// For records whose connection ended without a word.
const LINGER: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connection {
    pub tenant: TenantRef,
    /// Checked again before each page of events.
    pub credential: Presented,
    pub closes_at: Timestamp,
    /// All up to here has been sent. `None` until the client subscribes.
    pub cursor: Option<u64>,
    pub caught_up: bool,
}

impl Connection {
    /// Its tenant did not exist when it last looked, and reading makes none.
    pub fn awaits_tenant(&self) -> bool {
        self.tenant.generation == Generation::NONE
    }
}

pub async fn create(app: &App, id: &str, connection: Connection) -> Result<()> {
    let index =
        connection.credential.token.as_ref().map(|(_, token)| Key::new(layout::connection_index(token), id));
    let remove_after = connection.closes_at + LINGER;
    Leased::new(layout::connection(id), connection).kept(index, remove_after).release(app).await.map(drop)
}

pub async fn get(app: &App, id: &str) -> Result<Option<Leased<Connection>>> {
    table::get_item(app, layout::connection(id)).await?.as_ref().map(Leased::of).transpose()
}

pub async fn get_all(app: &App, ids: &[String]) -> Result<Vec<Option<Leased<Connection>>>> {
    let keys: Vec<_> = ids.iter().map(|id| layout::connection(id)).collect();
    let fetched = Fetched::read(app, keys.clone()).await?;
    keys.iter().map(|key| fetched.item(key).map(Leased::of).transpose()).collect()
}

/// A reader that has their tokens and tenants, each read once.
pub async fn read_credentials(app: &App, connections: impl Iterator<Item = &Connection>) -> Result<Reader> {
    let mut keys = Vec::new();
    for Connection { tenant, credential, .. } in connections {
        keys.push(layout::tenant(&tenant.id));
        keys.extend(credential.token.as_ref().map(|(generation, id)| layout::token(*generation, id)));
    }
    Reader::having_read(app, keys).await
}

/// From now on, fan-out tells the connection of its tenant's events.
pub async fn listen(app: &App, id: &str, connection: &Connection) -> Result<()> {
    let others =
        Range::prefixed(layout::home(connection.tenant.generation), layout::LISTENERS, MAX_LISTENERS);
    if app.ports.table.query(&others).await?.len() >= MAX_LISTENERS {
        let detail = format!("the limit is {MAX_LISTENERS} streams for a tenant; close one, or poll");
        return Err(Error::refused(429, "too_many_streams", detail));
    }
    let item = Item::of(app, layout::listener(connection.tenant.generation, id), &());
    table::put(app, item.expiring(app, connection.closes_at), Condition::Always).await.map(drop)
}

pub async fn delete(app: &App, id: &str, tenant: &TenantRef) -> Result<()> {
    table::delete_all(app, [layout::connection(id), layout::listener(tenant.generation, id)]).await
}

pub async fn of_token(app: &App, token_id: &str) -> Result<Vec<String>> {
    let entries =
        app.ports.table.query_index(&Range::prefixed(layout::connection_index(token_id), "", ALL)).await?;
    Ok(entries.into_iter().map(|entry| entry.index_sort).collect())
}
