//! The webhooks that owners make, and the values that they change them to.

use crate::ledger::Receiver::*;
use crate::ledger::{Settings, Webhook};
use crate::shape::Size;
use crate::spans::seconds;
use crate::world::World;

pub const COLOURS: [Option<&str>; 4] = [None, None, Some("red"), Some("blue")];
pub const RATE_LIMITS: [usize; 4] = [1, 3, 3, 20];
pub const CONCURRENCIES: [usize; 3] = [1, 2, 8];
const LONG_SCHEDULE: &[u32] = &[20, 60, 90, 300];
/// 2,000 s is more than SQS can delay.
const SCHEDULES: [&[u32]; 6] = [&[], &[1], &[0, 5], &[2, 30, 30], &[1, 2000, 1], LONG_SCHEDULE];

/// With how many things its owner will do to it.
pub fn draw_webhook(world: &World, tenant: usize) -> (Webhook, Settings, usize) {
    let dice = &world.dice;
    let back = DeadUntil(seconds(dice.pick(&[10, 100, 400])));
    let receivers =
        [Healthy, Healthy, Flaky, Flaky, Flaky, Slow, Reluctant, Dead, back, back, Hanging, Leaving];
    let mut webhook = Webhook {
        receiver: dice.pick(&receivers),
        delays: dice.pick(&SCHEDULES).to_vec(),
        timeout: seconds(dice.pick(&[1, 5, 30])),
        ..Webhook::default()
    };
    let mut settings = Settings {
        exists: true,
        active: true,
        family: draw_family(world),
        colour: dice.pick(&COLOURS).filter(|_| dice.chance(0.4)),
        ordered: dice.chance(0.4),
        rate_limit: dice.chance(0.3).then(|| dice.pick(&RATE_LIMITS)),
        max_concurrency: dice.chance(0.2).then(|| dice.pick(&CONCURRENCIES)),
        paused: dice.chance(0.05),
        moves: 0,
    };
    let mut actions = dice.pick(&[0, 0, 1, 2, 4, 7]);
    // It takes a burst, a long outage and a long schedule together for a receiver to count as down.
    if tenant == 0 && world.shape.burst > 0 && dice.chance(0.5) {
        webhook.receiver = dice.pick(&[DeadUntil(seconds(150)), DeadUntil(seconds(300)), Dead, Hanging]);
        webhook.delays = LONG_SCHEDULE.to_vec();
        settings = Settings { family: widest_family(world), colour: None, ordered: false, ..settings };
        actions = dice.pick(&[0, actions]);
    } else if tenant == 0 && world.shape.burst > 0 && dice.chance(0.5) {
        // A 429 then meets requests that are waiting for their turn.
        (webhook.receiver, settings.family, settings.colour) = (Flaky, widest_family(world), None);
        settings = Settings { ordered: false, rate_limit: Some(50), max_concurrency: None, ..settings };
    }
    (webhook, settings, actions)
}

pub fn draw_family(world: &World) -> &'static str {
    let all = widest_family(world);
    world.dice.pick(&[all, all, all, "order.", "order.", "user."])
}

/// Sending every one of thousands of events would cost too much.
fn widest_family(world: &World) -> &'static str {
    if world.shape.size == Size::Thousands { "order." } else { "" }
}
