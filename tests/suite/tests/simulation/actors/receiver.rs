//! The customers' servers. They stand behind the `Transport` port, so nothing touches a network.

use std::time::Duration;

use async_trait::async_trait;
use hookwell_shared::ports::{Answer, ErrorCode, NoAnswer, Post, Transport};

use crate::cloud::{Instance, current_invocation};
use crate::dice::Dice;
use crate::ledger::Request;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Receiver {
    #[default]
    Healthy,
    /// It answers 200 just in time.
    Slow,
    Flaky,
    Dead,
    Hanging,
    /// Sooner or later it answers 410.
    Leaving,
}

impl Receiver {
    /// The status, if there is one, and how long it takes.
    fn respond(self, dice: &Dice, timeout: Duration) -> (Option<u16>, Duration) {
        let soon = dice.millis(5..=200);
        match self {
            Self::Healthy => (Some(200), soon),
            Self::Slow => (Some(200), timeout - Duration::from_millis(500) - soon),
            Self::Dead => (None, soon),
            Self::Hanging => (None, timeout),
            Self::Leaving => (Some(dice.pick(&[200, 200, 500, 410])), soon),
            Self::Flaky if dice.chance(0.3) => (Some(dice.pick(&[429, 500])), soon),
            Self::Flaky => dice
                .pick(&[Self::Healthy, Self::Healthy, Self::Slow, Self::Dead, Self::Hanging])
                .respond(dice, timeout),
        }
    }
}

#[async_trait]
impl Transport for Instance {
    async fn post(&self, post: Post) -> Result<Answer, NoAnswer> {
        let (world, invocation) = (&*self.world, current_invocation().unwrap());
        let header = |wanted| post.headers.iter().find(|(name, _)| name == wanted).unwrap().1.clone();
        let (delivery, attempt) = (header("delivery"), header("attempt").parse().unwrap());
        let webhook: usize = post.url.path()[1..].parse().unwrap();
        let receiver = world.ledger.lock().webhooks[webhook].receiver;
        let (status, takes) = receiver.respond(&world.dice, post.timeout);
        let request = Request {
            webhook,
            delivery,
            attempt,
            entry: serde_json::from_slice(&post.body).unwrap(),
            body: post.body,
            during: world.now()..world.now() + takes,
            status,
            invocation: invocation.number,
            lane: invocation.lane.unwrap(),
        };
        let (seq, delivery) = (request.entry.seq, &request.delivery);
        world.note(format_args!(
            "REQUEST w{webhook} seq {seq} {delivery} attempt {attempt}: {status:?} in {takes:?}"
        ));
        world.ledger.lock().requests.push(request);

        tokio::time::sleep(takes).await;
        self.travel().await;
        let code = if takes == post.timeout { ErrorCode::Timeout } else { ErrorCode::Connection };
        let answer = |status| Answer {
            status,
            retry_after: (status == 429).then(|| "3".into()),
            location: None,
            body: Vec::new(),
        };
        status.map(answer).ok_or(NoAnswer { code, message: "no answer".into() })
    }
}
