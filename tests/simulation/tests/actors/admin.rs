//! Whoever runs Hookwell: they set up tenants, erase payloads and tenants, and call `repair`.

use serde_json::{Value, json};

use super::client::Client;
use super::observer::Observer;
use crate::cloud::START;
use crate::faults::{Fault, LATEST_WRITE};
use crate::ledger::{Erasure, Tenant};
use crate::spans::{NEVER, seconds};

/// A format that tells the receiver which delivery and attempt it is getting.
pub async fn add_profile(admin: &Client) {
    let profile = json!({
        "body": { "seq": "{seq}", "eventId": "{eventId}", "data": "{data}" },
        "headers": { "delivery": "{deliveryId}", "attempt": "{attempt}", "signature": "{signature}" },
        "disableOnGone": true,
    });
    admin.call("PUT", "/v1/profiles/simulated", &profile).await;
}

/// Returns the admin's client for it. Hookwell makes the tenant at its first use.
pub fn add_tenant(admin: &Client) -> Client {
    let tenants = &mut admin.world().ledger.lock().tenants;
    tenants.push(Tenant { id: format!("t{}", tenants.len()), ..Tenant::default() });
    Client { tenant: tenants.len() - 1, ..admin.clone() }
}

/// Erases some of a tenant's payloads, and in some runs then the tenant.
pub async fn erase(admin: &Client, observer: &Observer) {
    let (world, dice) = (admin.world(), &admin.world().dice);
    for _ in 0..dice.pick(&[0, 0, 0, 1, 3]) {
        world.pause(0..=dice.pick(&[1000, 10_000])).await;
        erase_payload(admin).await;
    }
    // A drain has the most to lose when the deliveries that it waits for are held up for long.
    let is_held_up = world.faults.calm_from() > seconds(3600);
    if dice.chance(if is_held_up { 0.6 } else { 0.2 }) {
        world.pause(0..=dice.pick(&if is_held_up { [60_000; 3] } else { [4000, 15_000, 100_000] })).await;
        if world.ledger.lock().trouble.faults.contains_key(&Fault::LateWrite) {
            // It may be the write that makes the tenant, which would rightly make an empty one after the erasure.
            tokio::time::sleep(LATEST_WRITE).await;
        }
        observer.look_at(admin.tenant).await;
        erase_tenant(admin, dice.chance(0.7)).await;
    }
}

async fn erase_payload(admin: &Client) {
    let world = admin.world();
    let (n, seq, began) = {
        let events = &mut world.ledger.lock().events;
        let own = (0..events.len()).filter(|n| events[*n].tenant == admin.tenant);
        let choices: Vec<_> = own.filter(|n| events[*n].is_accepted && events[*n].erased.is_none()).collect();
        if choices.is_empty() {
            return;
        }
        let n = world.dice.pick(&choices);
        events[n].erased = Some(world.now()..NEVER);
        (n, events[n].seq.unwrap(), world.now())
    };
    if admin.call("DELETE", &format!("events/{seq}/data"), &Value::Null).await.is_ok() {
        world.ledger.lock().events[n].erased = Some(began..world.now());
    }
}

async fn erase_tenant(admin: &Client, drains: bool) {
    let (world, began) = (admin.world(), admin.world().now());
    let note =
        |end| world.ledger.lock().tenants[admin.tenant].erasure = Some(Erasure { drains, call: began..end });
    note(NEVER);
    // A drain is refused while a webhook is paused.
    for _ in 0..300 {
        let answer = admin.call("DELETE", &format!("?drain={drains}"), &Value::Null).await;
        if answer.status != 409 {
            admin.note_job(&answer, None);
            return note(world.now());
        }
        tokio::time::sleep(seconds(120)).await;
    }
}

/// In some runs for no reason, which must do no harm, and always after work has been lost.
pub async fn repair(admin: &Client) {
    let (world, since) = (admin.world(), json!({ "since": (START - seconds(3600)).to_string() }));
    for _ in 0..world.dice.pick(&[0, 0, 0, 0, 1, 2]) {
        world.pause(0..=world.dice.pick(&[3000, 10_000, 40_000])).await;
        admin.note_job(&admin.call("POST", "/v1/repair", &since).await, None);
    }
    if let Some(loss) = world.faults.episode(Fault::Loss) {
        // By then the index lists every tenant.
        world.wait_until(loss.end + seconds(60)).await;
        admin.note_job(&admin.call("POST", "/v1/repair", &since).await, None);
    }
}
