//! Calls to the API function.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use http_body_util::BodyExt;
use serde_json::Value;
use tower::ServiceExt;

use crate::cloud::{ADMIN_KEY, Stack};
use crate::ledger::Job;
use crate::world::World;

#[derive(Clone)]
pub struct Client {
    pub stack: Arc<Stack>,
    pub key: String,
    pub tenant: usize,
}

pub struct Answer {
    pub status: u16,
    pub body: Value,
}

impl Answer {
    pub fn is_ok(&self) -> bool {
        self.status < 300
    }
}

pub async fn send(router: Router, key: &str, method: &str, uri: &str, body: String) -> Answer {
    let request = http::Request::builder().method(method).uri(uri);
    let request = request.header("authorization", format!("Bearer {key}"));
    let response = router.oneshot(request.body(Body::from(body)).unwrap()).await.unwrap();
    let status = response.status().as_u16();
    let bytes = response.into_body().collect().await.unwrap().to_bytes();
    Answer { status, body: serde_json::from_slice(&bytes).unwrap_or_default() }
}

/// A path with no leading slash is within the tenant.
pub fn uri(world: &World, tenant: usize, path: &str) -> String {
    let base = || format!("/v1/tenants/{}", world.ledger.lock().tenants[tenant].id);
    match path.chars().next() {
        Some('/') => path.to_owned(),
        None | Some('?') => base() + path,
        _ => base() + "/" + path,
    }
}

impl Client {
    pub fn admin(stack: &Arc<Stack>) -> Self {
        Self { stack: stack.clone(), key: ADMIN_KEY.into(), tenant: 0 }
    }

    pub fn world(&self) -> &World {
        self.stack.world()
    }

    /// A token ends with its tenant, where the admin key would make an erased tenant again.
    pub async fn with_token(&self, fields: Value) -> Self {
        let token = self.call("POST", "tokens", &fields).await.body;
        Self { key: token["token"].as_str().unwrap().to_owned(), ..self.clone() }
    }

    /// `None` if the outcome is unknown.
    pub async fn try_call(&self, method: &str, path: &str, body: &Value) -> Option<Answer> {
        let (world, uri) = (self.world(), uri(self.world(), self.tenant, path));
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let call = async |router: Router| {
            world.note(format_args!("call {method} {uri} {body:.300}"));
            let answer = send(router, &self.key, method, &uri, body).await;
            if world.trace.is_some() {
                world.note(format_args!("answer {} {:.300}", answer.status, answer.body.to_string()));
            }
            answer
        };
        let answer = self.stack.api.invoke(call).await?;
        let is_explained = match answer.status {
            200..=299 | 404 | 409 => true,
            401 => world.ledger.lock().tenants[self.tenant].erasure.is_some(),
            503 => !world.ledger.lock().trouble.is_none(),
            _ => false,
        };
        if !is_explained {
            world.complain("wrong answer", format_args!("{method} {uri}: {} {}", answer.status, answer.body));
        }
        (answer.status < 500).then_some(answer)
    }

    /// Notes the job that a call has started, if it did. `tenant` is the one that it goes with.
    pub fn note_job(&self, answer: &Answer, tenant: Option<usize>) {
        match answer.body["job"]["id"].as_str() {
            _ if answer.status != 202 => {}
            Some(id) => {
                self.world().ledger.lock().jobs.push(Job { id: id.into(), tenant, status: "running".into() })
            }
            None => self.world().complain("job", format_args!("a 202 names none: {}", answer.body)),
        }
    }

    /// Tries until the outcome is known.
    pub async fn call(&self, method: &str, path: &str, body: &Value) -> Answer {
        for tries in 0..1000 {
            if let Some(answer) = self.try_call(method, path, body).await {
                return answer;
            }
            back_off(tries).await;
        }
        panic!("{method} {path} never answers");
    }
}

pub async fn back_off(tries: u32) {
    tokio::time::sleep(Duration::from_millis(50 << tries.min(14))).await;
}
