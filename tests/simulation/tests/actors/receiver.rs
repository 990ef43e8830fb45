//! The customers' servers. They stand behind the `Transport` port, so nothing touches a network.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::ports::{Answer, ErrorCode, NoAnswer, Post, Transport};

use super::observer::Observer;
use crate::cloud::Instance;
use crate::ledger::{Entry, Receiver, Request};
use crate::spans::seconds;
use crate::world::{World, invocation};

pub struct Receivers {
    pub instance: Arc<Instance>,
    pub observer: Observer,
}

/// The status, if there is one, and how long it takes.
fn respond(receiver: Receiver, world: &World, attempt: usize, timeout: Duration) -> (Option<u16>, Duration) {
    use Receiver::*;
    let (dice, soon) = (&world.dice, world.dice.millis(5..=200));
    match receiver {
        DeadUntil(back) if world.now() < back => (None, soon),
        Reluctant if attempt == 1 => (Some(500), soon),
        Takes(time) => (Some(200), time),
        Healthy | DeadUntil(_) | Reluctant => (Some(200), soon),
        Slow => (Some(200), timeout - Duration::from_millis(500) - soon),
        Dead => (None, soon),
        Hanging => (None, timeout),
        Leaving => (Some(dice.pick(&[200, 200, 500, 410])), soon),
        Flaky if dice.chance(0.3) => (Some(dice.pick(&[429, 500, 500])), soon),
        Flaky => {
            respond(dice.pick(&[Healthy, Healthy, Healthy, Slow, Dead, Hanging]), world, attempt, timeout)
        }
    }
}

impl Receivers {
    /// Returns the place of this event's previous request.
    fn note(&self, index: usize, entry: &Entry, request: Request) -> Option<usize> {
        let (world, Request { delivery, attempt, status, during, .. }) = (self.instance.world(), &request);
        let (seq, takes) = (entry.seq, during.end - during.start);
        world.note(format_args!(
            "REQUEST w{index} seq {seq} {delivery} attempt {attempt}: {status:?} in {takes:?}"
        ));
        let ledger = &mut *world.ledger.lock();
        ledger.add_sighting(ledger.webhooks[index].tenant, entry);
        let webhook = &mut ledger.webhooks[index];
        let previous = webhook.latest_request.insert(request.n, webhook.requests.len());
        webhook.requests.push(request);
        previous
    }
}

#[async_trait]
impl Transport for Receivers {
    async fn post(&self, post: Post) -> Result<Answer, NoAnswer> {
        let world = self.instance.world();
        let header = |wanted| post.headers.iter().find(|(name, _)| name == wanted).unwrap().1.clone();
        let index: usize = post.url.path()[1..].parse().unwrap();
        let receiver = world.ledger.lock().webhooks[index].receiver;
        let attempt = header("attempt").parse().unwrap();
        let (status, takes) = respond(receiver, world, attempt, post.timeout);
        let retry_after =
            (status == Some(429)).then(|| seconds(world.dice.pick(&[1, 3, 3, 3, 10, 10, 40, 400])));
        let entry: Entry = serde_json::from_slice(&post.body).unwrap();
        let request = Request {
            n: entry.data.as_ref().expect("a request has a payload").n,
            delivery: header("delivery"),
            attempt,
            body: post.body.clone(),
            during: world.now()..world.now() + takes,
            status,
            retry_after,
            invocation: invocation(),
        };
        let ends_at = request.during.end;
        if let Some(previous) = self.note(index, &entry, request) {
            // By the observer's next look, the tenant may be gone.
            self.observer.find_record(index, previous).await;
        }

        world.wait_until(ends_at).await;
        self.instance.travel().await;
        let code = if takes == post.timeout { ErrorCode::Timeout } else { ErrorCode::Connection };
        let retry_after = retry_after.map(|wait| wait.as_secs().to_string());
        let answer = status.map(|status| Answer { status, retry_after, location: None, body: Vec::new() });
        answer.ok_or(NoAnswer { code, message: "no answer".into() })
    }
}
