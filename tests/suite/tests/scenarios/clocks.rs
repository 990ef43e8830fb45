//! A clock that steps freezes nothing.

use crate::prelude::*;

/// Does the work that the queue holds, as its own timers would, whatever the clock has done since.
async fn let_delays_pass(w: &World, stepped_back: u64) {
    w.clock.advance(10 * SECOND);
    let messages = w.take_messages();
    w.clock.set_back(stepped_back);
    w.work(&messages).await;
}

async fn retries_and_limited_webhooks_go_on_after_the_clock_is_set_back(w: &mut World) {
    for (id, step) in [("minute", MINUTE), ("day", DAY)] {
        let api = w.api.tenant(id);
        let hook = w.hook_of(&api, id, json!({ "rateLimit": 1 })).await;
        w.receiver.script(&hook.path, &[status(429).header("Retry-After", "5")]);
        w.clock.advance(step);
        api.publish_many(2).await;
        w.settle().await;
        assert_eq!(w.receiver.count(&hook.path), 1);

        let_delays_pass(w, step).await;
        w.run_for(5 * SECOND).await;
        assert_eq!(column(&api.deliveries(id).await, "status"), json!(["delivered", "delivered"]), "{id}");
    }
}

on_both_back_ends!(retries_and_limited_webhooks_go_on_after_the_clock_is_set_back,);
