//! One seed: a workload under faults, a calm in which all must finish, and then the checks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all, join4};
use serde_json::json;
use tokio::sync::SetOnce;
use tokio::time::sleep;

use crate::actors::{self, Client, Observer, Owner, Reader, admin, publisher};
use crate::cloud::Services;
use crate::dice::Dice;
use crate::faults::{Fault, Plan};
use crate::findings::Findings;
use crate::shape::{Shape, Size};
use crate::spans::seconds;
use crate::world::{World, in_virtual_time};
use crate::{checks, marks};

const HOUR: Duration = seconds(3600);
/// An ordered webhook with a dead receiver takes ten minutes an event, so a week for a burst of a thousand.
const TIME_TO_SETTLE: Duration = seconds(20 * 86_400);

pub struct Outcome {
    pub findings: Findings,
    pub trace: String,
    pub faults: BTreeMap<Fault, usize>,
    pub marks: BTreeMap<String, usize>,
    pub tally: BTreeMap<&'static str, usize>,
}

/// Every fourth seed has no faults. With a backlog it is every second, since holds are judged exactly only then.
pub fn run(seed: u64, traced: bool) -> Outcome {
    in_virtual_time(async {
        let dice = Dice::new(seed);
        let shape = Shape::draw(&dice, Size::of(seed));
        let is_faultless =
            seed.is_multiple_of(if matches!(shape.size, Size::Dozens | Size::Hundreds) { 2 } else { 4 });
        let faults = match seed % 17 {
            _ if is_faultless => Plan::default(),
            5 => Plan::without_kms_for_long(),
            _ => Plan::draw(&dice, &shape),
        };
        let world = World::new(dice, shape, faults, traced);
        world.note(format_args!("{:?}\n{:?}", world.shape, world.faults));
        let _log = marks::listen(&world);
        let (admin, observer) = actors::deploy(&world);
        tokio::select! {
            biased;
            () = play(&admin, &observer) => {}
            () = runs_away(&world) => {}
        }

        let ledger = world.ledger.lock();
        Outcome {
            findings: ledger.findings.clone(),
            trace: world.trace.as_ref().map(|trace| trace.lock().clone()).unwrap_or_default(),
            faults: ledger.trouble.faults.clone(),
            marks: ledger.marks.clone(),
            tally: checks::tally(&world, &ledger),
        }
    })
}

/// The limit is far above what any workload here needs, so only a loop reaches it.
async fn runs_away(world: &World) {
    loop {
        sleep(seconds(10)).await;
        let ledger = &mut *world.ledger.lock();
        let limit = 8_000 + 50 * ledger.events.len();
        if ledger.invocations >= limit {
            return ledger.findings.add("endless work", format_args!("over {limit} invocations"));
        }
    }
}

async fn play(admin: &Client, observer: &Observer) {
    let (world, services) = (admin.world(), &admin.stack.services);
    let tenants: Vec<_> = (0..world.shape.tenants).map(|_| admin::add_tenant(admin)).collect();
    admin::add_profile(admin).await;
    tokio::spawn(observer.clone().watch());
    // Not a `watch` channel, which wakes its receivers in an order that no seed decides.
    let stop = Arc::new(SetOnce::new());
    let working = join_all(tenants.iter().map(|admin| work(admin, observer, stop.clone())));
    let (customers, ()) = join(working, admin::repair(admin)).await;

    // An hour is too short for a stream to be saved by the end of its connection's life.
    world.wait_until(world.faults.calm_from().max(world.now()) + HOUR).await;
    stop.set(()).unwrap();
    join_all(customers.iter().map(|customer| customer.poller.poll_to_end(customer.polled_to))).await;
    judge(services, observer).await;

    if world.dice.chance(0.3) {
        join_all(customers.iter().flat_map(|customer| &customer.owners).map(Owner::make_amends)).await;
        judge(services, observer).await;
    }
}

/// Those of one tenant's people who have more to do after the calm.
struct Customer {
    owners: Vec<Owner>,
    poller: Reader,
    polled_to: u64,
}

/// One tenant's publishers, readers and webhook owners, all at once.
async fn work(admin: &Client, observer: &Observer, stop: Arc<SetOnce<()>>) -> Customer {
    let (world, dice) = (admin.world(), &admin.world().dice);
    let client = admin.with_token(json!({ "scopes": ["publish", "read", "admin"] })).await;
    let (first, poller) = join(Owner::draw(&client, observer), Reader::new(admin, &client, "poller")).await;
    if dice.chance(0.4) {
        tokio::spawn(Reader::new(admin, &client, "stream").await.follow(stop));
    }

    // Each of several tenants does less, so that a run costs about the same.
    let most = 5 - world.shape.tenants;
    let trickle = |_| tokio::spawn(publisher::trickle(client.clone()));
    let mut publishers: Vec<_> = (0..dice.roll(1..=most)).map(trickle).collect();
    if admin.tenant == 0 && world.shape.burst > 0 {
        publishers.push(tokio::spawn(publisher::burst(client.clone())));
    }
    let latecomer = async |_| {
        world.pause(0..=dice.pick(&[0, 3000])).await;
        let owner = Owner::draw(&client, observer).await;
        owner.meddle().await;
        owner
    };
    let latecomers = join_all((0..dice.roll(0..=most / 2)).map(latecomer));
    let polling = poller.poll(|| !publishers.iter().all(|publisher| publisher.is_finished()));
    let ((), mut owners, polled_to, ()) =
        join4(first.meddle(), latecomers, polling, admin::erase(admin, observer)).await;
    join_all(publishers).await.into_iter().for_each(Result::unwrap);
    owners.push(first);
    Customer { owners, poller, polled_to }
}

async fn judge(services: &Services, observer: &Observer) {
    let world = &*services.world;
    if !settle(services).await {
        return world.complain("endless work", format_args!("it has not ended by {:?}", world.now()));
    }
    observer.look().await;
    checks::check(services);
}

/// Waits until nothing runs, is queued or is written. Work that the API still shows gets an hour of that,
/// which is longer than any retry's delay.
async fn settle(services: &Services) -> bool {
    let (world, from) = (&services.world, services.world.now());
    while world.now() < from + TIME_TO_SETTLE {
        sleep(seconds(61)).await;
        let rested_at = {
            let ledger = world.ledger.lock();
            ledger.changed_at + if ledger.shows_work() { HOUR } else { seconds(300) }
        };
        if world.now() > rested_at && services.are_idle() {
            return true;
        }
    }
    false
}
