//! Writes that are held back, as those of a request with an `Idempotency-Key` are.

use std::sync::Arc;

use hookwell_local::MasterKey;
use hookwell_shared::ports::{Condition, Item, Key, Range, System, Unused};
use hookwell_shared::store::staged::Staged;
use hookwell_shared::store::table;
use hookwell_shared::{App, Ports, Settings};

use crate::prelude::*;

fn app(w: &World) -> Arc<App> {
    let ports = Ports {
        table: w.table.clone(),
        queue: Arc::new(Unused),
        keys: Arc::new(MasterKey::new("a master key for the scenarios of staging").unwrap()),
        admin_key: Arc::new(Unused),
        clock: w.clock.clone(),
        random: Arc::new(System),
        customer_aws: None,
    };
    App::new(ports, Settings::default())
}

async fn put(app: &App, sort: &str, version: u64, condition: Condition) -> bool {
    let key = Key::new("p", sort);
    let item = Item { key, version, body: "x".into(), index: None, remove_after: None, announce: false };
    table::put(app, item, condition).await.unwrap()
}

/// Like `a1 b2`: each item's sort key and version.
async fn outline(app: &App, range: Range) -> String {
    let items = app.ports.table.query(&range).await.unwrap();
    items.iter().map(|item| format!("{}{}", item.key.sort, item.version)).collect::<Vec<_>>().join(" ")
}

fn first(limit: usize) -> Range {
    Range::prefixed("p", "", limit)
}

async fn work_sees_its_own_writes_and_others_do_not_until_the_commit(w: &mut World) {
    let app = app(w);
    for sort in ["a", "c", "d"] {
        put(&app, sort, 1, Condition::Absent).await;
    }
    let staged = Staged::begin(&app).await.unwrap();
    assert!(table::delete(&staged.app, Key::new("p", "a"), Condition::Version(1)).await.unwrap());
    assert_eq!(outline(&staged.app, first(2)).await, "c1 d1");
    assert!(put(&staged.app, "b", 2, Condition::Absent).await);
    assert!(put(&staged.app, "b", 3, Condition::Version(2)).await);
    assert!(!put(&staged.app, "b", 4, Condition::Absent).await);
    assert!(!put(&staged.app, "c", 4, Condition::Version(9)).await);
    assert_eq!(outline(&staged.app, first(2)).await, "b3 c1");
    assert_eq!(outline(&staged.app, first(9).descending()).await, "d1 c1 b3");
    assert_eq!(outline(&app, first(9)).await, "a1 c1 d1");

    assert!(staged.commit(&app, Vec::new()).await.unwrap());
    assert_eq!(outline(&app, first(9)).await, "b3 c1 d1");
}

async fn nothing_is_committed_once_a_condition_has_ceased_to_hold(w: &mut World) {
    let app = app(w);
    let staged = Staged::begin(&app).await.unwrap();
    put(&staged.app, "a", 1, Condition::Always).await;
    put(&staged.app, "b", 1, Condition::Absent).await;
    put(&staged.app, "b", 2, Condition::Always).await;
    put(&app, "b", 3, Condition::Absent).await;
    assert!(!staged.commit(&app, Vec::new()).await.unwrap());
    assert_eq!(outline(&app, first(9)).await, "b3");
}

on_both_back_ends!(
    work_sees_its_own_writes_and_others_do_not_until_the_commit,
    nothing_is_committed_once_a_condition_has_ceased_to_hold,
);
