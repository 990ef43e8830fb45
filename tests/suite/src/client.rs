//! Calls the API's router as a tower service.

use axum::Router;
use axum::body::Body;
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use http::HeaderMap;
use http_body_util::BodyExt;
use serde_json::{Value, json};
use tower::ServiceExt;

pub const ADMIN_KEY: &str = "the-admin-key-of-the-scenarios";

/// A path without a leading slash lies under the client's tenant.
#[derive(Clone)]
pub struct Client {
    router: Router,
    tenant: String,
    authorization: Option<String>,
}

pub type Call = LocalBoxFuture<'static, Response>;

impl Client {
    /// The admin key, on the tenant `acme`.
    pub(crate) fn new(router: Router) -> Self {
        Self { router, tenant: "acme".into(), authorization: None }.bearer(ADMIN_KEY)
    }

    pub fn tenant(&self, tenant: &str) -> Self {
        Self { tenant: tenant.into(), ..self.clone() }
    }

    pub fn bearer(&self, token: &str) -> Self {
        self.authorization(Some(&format!("Bearer {token}")))
    }

    pub fn authorization(&self, header: Option<&str>) -> Self {
        Self { authorization: header.map(String::from), ..self.clone() }
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: String) -> Call {
        let uri = match path {
            "" => format!("/v1/tenants/{}", self.tenant),
            _ if path.starts_with(['/']) => path.into(),
            _ if path.starts_with('?') => format!("/v1/tenants/{}{path}", self.tenant),
            _ => format!("/v1/tenants/{}/{path}", self.tenant),
        };
        let call = format!("{method} {uri} {}", body.chars().take(200).collect::<String>());
        let mut request = http::Request::builder().method(method).uri(uri).header("host", "hookwell.test");
        for (name, value) in
            headers.iter().copied().chain(self.authorization.as_deref().map(|v| ("authorization", v)))
        {
            request = request.header(name, value);
        }
        let answer = self.router.clone().oneshot(request.body(Body::from(body)).unwrap());
        async move {
            let (head, body) = answer.await.unwrap().into_parts();
            let text = String::from_utf8_lossy(&body.collect().await.unwrap().to_bytes()).into_owned();
            Response { call, status: head.status.as_u16(), headers: head.headers, text }
        }
        .boxed_local()
    }

    pub fn send_json(&self, method: &str, path: &str, body: String) -> Call {
        self.send(method, path, &[("content-type", "application/json")], body)
    }

    pub fn get(&self, path: &str) -> Call {
        self.send("GET", path, &[], String::new())
    }

    pub fn delete(&self, path: &str) -> Call {
        self.send("DELETE", path, &[], String::new())
    }

    pub fn post(&self, path: &str, body: Value) -> Call {
        self.send_json("POST", path, body.to_string())
    }

    pub fn put(&self, path: &str, body: Value) -> Call {
        self.send_json("PUT", path, body.to_string())
    }

    pub fn patch(&self, path: &str, body: Value) -> Call {
        self.send_json("PATCH", path, body.to_string())
    }

    /// Posts an event whose `data` is exactly this text.
    pub fn post_data(&self, data: &str) -> Call {
        self.send_json("POST", "events", format!(r#"{{"event":"order.paid","data":{data}}}"#))
    }

    /// Publishes this request, and returns its `seq`.
    pub async fn publish(&self, request: Value) -> u64 {
        self.post("events", request).await.is(202)["seq"].as_u64().unwrap()
    }

    /// Publishes an `order.paid` event.
    pub async fn publish_one(&self) -> u64 {
        self.publish(order_paid()).await
    }

    /// Publishes `count` `order.paid` events, in batches.
    pub async fn publish_many(&self, count: usize) -> Vec<u64> {
        let mut seqs = Vec::new();
        for batch in vec![order_paid(); count].chunks(100) {
            let answer = self.post("events/batch", json!({ "events": batch })).await.is(202);
            seqs.extend(seqs_of(answer["events"].as_array().unwrap()));
        }
        seqs
    }

    /// All the pages of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut page_path) = (Vec::new(), path.to_owned());
        loop {
            let page = self.get(&page_path).await.is(200);
            items.extend_from_slice(page["items"].as_array().unwrap());
            let Some(next) = page.get("next").expect("a list has `next`").as_str() else { return items };
            let before: String = url::form_urlencoded::byte_serialize(next.as_bytes()).collect();
            page_path = format!("{path}{}before={before}", if path.contains('?') { '&' } else { '?' });
        }
    }

    /// The log after `since`, read as the API page tells readers to. Also returns the last `next`.
    pub async fn poll(&self, mut since: u64) -> (Vec<Value>, u64) {
        let mut events = Vec::new();
        loop {
            let page = self.get(&format!("events?since={since}")).await.is(200);
            events.extend_from_slice(page["events"].as_array().unwrap());
            since = page["next"].as_u64().unwrap();
            if page["more"] == false {
                return (events, since);
            }
        }
    }

    pub async fn log(&self) -> Vec<Value> {
        self.poll(0).await.0
    }

    pub async fn delivery(&self, id: &Value) -> Value {
        self.get(&format!("deliveries/{}", id.as_str().unwrap())).await.is(200)
    }

    /// The webhook's deliveries, newest first.
    pub async fn deliveries(&self, webhook: &str) -> Vec<Value> {
        self.list(&format!("webhooks/{webhook}/deliveries")).await
    }

    /// The webhook's one delivery, with its attempt log.
    pub async fn only_delivery(&self, webhook: &str) -> Value {
        let deliveries = self.deliveries(webhook).await;
        assert_eq!(deliveries.len(), 1, "{deliveries:#?}");
        self.delivery(&deliveries[0]["id"]).await
    }

    /// The job that a 202 names, as it is now.
    pub async fn job(&self, started: &Value) -> Value {
        self.get(&format!("jobs/{}", started["job"]["id"].as_str().unwrap())).await.is(200)
    }

    /// Posts `cancel` or `redeliver`.
    pub fn act_on(&self, delivery: &Value, action: &str) -> Call {
        self.post(&format!("deliveries/{}/{action}", delivery["id"].as_str().unwrap()), json!({}))
    }

    /// Makes a token for this tenant and returns its text.
    pub async fn token(&self, request: Value) -> String {
        self.post("tokens", request).await.is(201)["token"].as_str().unwrap().into()
    }
}

pub fn order_paid() -> Value {
    json!({ "event": "order.paid", "data": {} })
}

pub fn seqs_of(entries: &[Value]) -> Vec<u64> {
    entries.iter().map(|entry| entry["seq"].as_u64().unwrap()).collect()
}

/// One field of each item.
pub fn column(items: &[Value], field: &str) -> Value {
    items.iter().map(|item| item[field].clone()).collect()
}

/// `base` with the fields of `more`.
pub fn merged(mut base: Value, more: Value) -> Value {
    let Value::Object(more) = more else { panic!("{more} is no object") };
    base.as_object_mut().unwrap().extend(more);
    base
}

/// Asserts that `actual` has each field of `expected`. An absent field counts as `null`.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[field], value, "{field} of {actual}");
    }
}

#[must_use]
pub struct Response {
    call: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Response {
    /// Asserts the status, and returns the body (`null` if it is empty).
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}\nanswered {:.600}", self.call, self.text);
        if self.text.is_empty() { Value::Null } else { serde_json::from_str(&self.text).unwrap() }
    }

    /// Asserts a problem document whose `detail` names `cause`.
    #[track_caller]
    pub fn refused(&self, status: u16, cause: &str) -> Value {
        let problem = self.is(status);
        assert_eq!(self.headers["content-type"], "application/problem+json", "{}", self.call);
        assert_eq!(problem["status"], status);
        assert!(problem["code"].is_string() && problem["title"].is_string(), "{problem}");
        let detail = problem["detail"].as_str().unwrap();
        assert!(detail.contains(cause), "{}\ndoes not name {cause:?}: {detail}", self.call);
        problem
    }
}
