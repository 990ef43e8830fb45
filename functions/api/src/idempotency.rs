//! The `Idempotency-Key` header, for every POST but a publish, whose key the log keeps.
//!
//! The handler's writes are held back, and then committed in one transaction with its answer. So a crash
//! leaves both or neither, and of two requests at once, the one that loses finds the other's answer.

use axum::body::{Body, to_bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use hookwell_shared::domain::credential::Access;
use hookwell_shared::domain::idempotency::HEADER;
use hookwell_shared::store::answers::{self, Answer};
use hookwell_shared::store::staged::Staged;
use hookwell_shared::store::table::Contention;
use hookwell_shared::store::{Reader, tenants, webhooks};
use serde_json::Value;

use crate::Problem;
use crate::call::{Call, Gate};

impl Gate {
    /// Puts a route's handlers behind this gate, and makes them safe to repeat.
    pub fn guard(self, methods: MethodRouter<Self>) -> MethodRouter {
        methods.route_layer(from_fn_with_state(self.clone(), once)).with_state(self)
    }
}

async fn once(State(gate): State<Gate>, request: Request, next: Next) -> Result<Response, Problem> {
    if request.method() != Method::POST
        || gate.access == Access::Publish
        || !request.headers().contains_key(HEADER)
    {
        return Ok(next.run(request).await);
    }
    let (app, mut call) = (&*gate.app, Call::from_request(request, &gate).await?);
    let Some(key) = call.request_key()? else { return Ok(next.run(copy(&call)).await) };
    let path = call.parts.uri.path().to_owned();
    let respond = async |generation, answer| {
        if path.contains("/webhooks") || path.contains("/endpoint") {
            webhooks::complete_edits(app, generation).await?;
        }
        Ok(response_of(answer))
    };
    let mut contention = Contention::default();
    loop {
        let kept = answers::get(app, call.generation(), &key).await?;
        if let Some(answer) = kept.value {
            return respond(call.generation(), answer).await;
        }

        let (staged, mut request) = (Staged::begin(app).await?, copy(&call));
        request.extensions_mut().insert(staged.app.clone());
        let response = next.clone().run(request).await;
        if !response.status().is_success() {
            // It may have been refused over the effect of a twin that has just finished.
            call.authorize(Reader::fresh()).await?;
            return match answers::get(app, call.generation(), &key).await?.value {
                Some(answer) => respond(call.generation(), answer).await,
                None => Ok(response),
            };
        }

        let answer = read(response).await;
        // The request may have made its tenant.
        let tenant = tenants::get(&mut Reader::fresh(), &staged.app, &call.tenant.id).await?;
        let generation = tenant.map_or(call.generation(), |tenant| tenant.generation);
        let keeping =
            answers::keep(app, generation, &key, &answer, event_of(&answer), kept.condition).await?;
        if staged.commit(app, keeping).await? {
            return respond(generation, answer).await;
        }
        contention.pause(app).await?;
        call.authorize(Reader::fresh()).await?;
    }
}

fn copy(call: &Call) -> Request {
    Request::from_parts(call.parts.clone(), Body::from(call.body.clone()))
}

async fn read(response: Response) -> Answer {
    let status = response.status().as_u16();
    let body = to_bytes(response.into_body(), usize::MAX).await.expect("an answer is in memory");
    Answer { status, body: String::from_utf8_lossy(&body).into_owned() }
}

fn response_of(Answer { status, body }: Answer) -> Response {
    let status = StatusCode::from_u16(status).expect("it was an answer's status");
    (status, [(header::CONTENT_TYPE, "application/json")], body).into_response()
}

/// An answer that shows a delivery can hold what a receiver echoed of the payload.
fn event_of(answer: &Answer) -> Option<u64> {
    let body: Value = serde_json::from_str(&answer.body).ok()?;
    body.get("delivery").unwrap_or(&body)["seq"].as_u64()
}
