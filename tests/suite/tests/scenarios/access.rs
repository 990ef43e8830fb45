//! Every route of the router against every kind of credential.

use crate::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Needs {
    Nothing,
    AnyCredential,
    Scope(&'static [&'static str]),
    AdminKey,
}

const PUBLISH: Needs = Needs::Scope(&["publish"]);
const READ: Needs = Needs::Scope(&["read", "admin"]);
const ADMIN: Needs = Needs::Scope(&["admin"]);

/// From the API page, not from the router. `T` is a tenant's path and `_` a parameter.
const RULES: &[(&str, Needs)] = &[
    ("GET /healthz", Needs::Nothing),
    ("GET /v1/openapi.json", Needs::Nothing),
    ("GET /v1/me", Needs::AnyCredential),
    ("GET /v1/events/catalog", Needs::AnyCredential),
    ("POST T/events", PUBLISH),
    ("POST T/events/batch", PUBLISH),
    ("POST /v1/events", PUBLISH),
    ("GET T/events", READ),
    ("GET T/events/_", READ),
    ("GET T/webhooks", ADMIN),
    ("POST T/webhooks", ADMIN),
    ("GET T/webhooks/_", ADMIN),
    ("PUT T/webhooks/_", ADMIN),
    ("PATCH T/webhooks/_", ADMIN),
    ("DELETE T/webhooks/_", ADMIN),
    ("GET T/webhooks/_/profile", ADMIN),
    ("GET T/webhooks/_/deliveries", ADMIN),
    ("POST T/webhooks/_/rotate-secret", ADMIN),
    ("POST T/webhooks/_/test", ADMIN),
    ("POST T/webhooks/_/recover", ADMIN),
    ("POST T/webhooks/_/resume", ADMIN),
    ("POST T/preview", ADMIN),
    ("POST T/aws-policies", ADMIN),
    ("GET T/jobs/_", ADMIN),
    ("GET T/deliveries", ADMIN),
    ("GET T/deliveries/_", ADMIN),
    ("GET T/deliveries/_/event", ADMIN),
    ("POST T/deliveries/_/redeliver", ADMIN),
    ("POST T/deliveries/_/cancel", ADMIN),
    ("DELETE T/events/_/data", Needs::AdminKey),
    ("GET T/tokens", Needs::AdminKey),
    ("POST T/tokens", Needs::AdminKey),
    ("DELETE T/tokens/_", Needs::AdminKey),
    ("POST T/portal-links", Needs::AdminKey),
    ("GET T", Needs::AdminKey),
    ("PUT T", Needs::AdminKey),
    ("DELETE T", Needs::AdminKey),
    ("GET /v1/tenants", Needs::AdminKey),
    ("GET /v1/keys", Needs::AdminKey),
    ("POST /v1/keys", Needs::AdminKey),
    ("DELETE /v1/keys/_", Needs::AdminKey),
    ("POST /v1/events/catalog/import", Needs::AdminKey),
    ("GET /v1/profiles", Needs::AdminKey),
    ("GET /v1/profiles/_", Needs::AdminKey),
    ("PUT /v1/profiles/_", Needs::AdminKey),
    ("PUT /v1/events/catalog/_", Needs::AdminKey),
    ("DELETE /v1/events/catalog/_", Needs::AdminKey),
    ("GET /v1/jobs/_", Needs::AdminKey),
    ("GET /v1/jobs/failed", Needs::AdminKey),
    ("POST /v1/repair", Needs::AdminKey),
];

/// The router's own list, in the notation of `RULES`.
fn routes() -> Vec<String> {
    let document = hookwell_api::openapi();
    let mut routes = Vec::new();
    for (path, operations) in document["paths"].as_object().unwrap() {
        let path = path.replace("/v1/tenants/{tenant}", "T");
        let segments: Vec<_> =
            path.split('/').map(|part| if part.starts_with('{') { "_" } else { part }).collect();
        let methods = operations.as_object().unwrap().keys().filter(|key| *key != "parameters");
        routes.extend(methods.map(|method| format!("{} {}", method.to_uppercase(), segments.join("/"))));
    }
    routes
}

#[test]
fn every_route_has_a_rule() {
    let (mut routes, mut rules) = (routes(), RULES.iter().map(|(route, _)| *route).collect::<Vec<_>>());
    routes.sort();
    rules.sort_unstable();
    assert_eq!(routes, rules);
}

#[derive(Debug)]
enum Holder {
    Invalid(#[expect(dead_code, reason = "it names the case in a failure")] &'static str),
    AdminKey,
    Token { scope: &'static str, reaches_acme: bool, read_only: bool },
}

impl Holder {
    fn refusal(&self, route: &str, needs: Needs) -> Option<u16> {
        match (self, needs) {
            (_, Needs::Nothing) | (Self::AdminKey, _) => None,
            (Self::Invalid(_), _) => Some(401),
            (Self::Token { .. }, Needs::AnyCredential) => None,
            (Self::Token { .. }, Needs::AdminKey) => Some(403),
            (Self::Token { scope, reaches_acme, read_only }, Needs::Scope(scopes)) => {
                let reaches = *reaches_acme || !route.contains(" T");
                let allowed = scopes.contains(scope) && reaches && (route.starts_with("GET") || !read_only);
                (!allowed).then_some(403)
            }
        }
    }
}

async fn credentials(w: &World) -> Vec<(Holder, Client)> {
    let all_scopes = json!({ "scopes": ["publish", "read", "admin"] });
    let valid = w.api.token(all_scopes.clone()).await;
    let altered = format!("{}{}", &valid[..valid.len() - 1], if valid.ends_with('0') { 1 } else { 0 });
    let expired = w.api.token(merged(all_scopes.clone(), json!({ "expiresInSeconds": 1 }))).await;
    w.clock.advance(SECOND);
    let revoked = w.api.post("tokens", all_scopes).await.is(201);
    w.api.delete(&format!("tokens/{}", text(&revoked["id"]))).await.is(204);
    let mut credentials = vec![
        (Holder::Invalid("none"), w.api.authorization(None)),
        (Holder::Invalid("unknown"), w.api.bearer("unknown")),
        (Holder::Invalid("altered"), w.api.bearer(&altered)),
        (Holder::Invalid("expired"), w.api.bearer(&expired)),
        (Holder::Invalid("revoked"), w.api.bearer(text(&revoked["token"]))),
    ];
    for scope in ["publish", "read", "admin"] {
        let request = json!({ "scopes": [scope] });
        let key = w.api.post("/v1/keys", json!({ "name": scope, "scopes": [scope] })).await.is(201);
        let own = w.api.token(request.clone()).await;
        let foreign = w.api.tenant("acme2").token(request).await;
        for (token, reaches_acme) in [(text(&key["token"]), true), (&own, true), (&foreign, false)] {
            credentials.push((Holder::Token { scope, reaches_acme, read_only: false }, w.api.bearer(token)));
        }
    }
    for read_only in [false, true] {
        let link = w.api.post("portal-links", json!({ "readOnly": read_only })).await.is(201);
        let visitor = w.api.bearer(text(&link["url"]).split_once("#token=").unwrap().1);
        credentials.push((Holder::Token { scope: "admin", reaches_acme: true, read_only }, visitor));
    }
    // Last, since it erases the tenant.
    credentials.push((Holder::AdminKey, w.api.clone()));
    credentials
}

async fn each_credential_reaches_just_what_is_documented(w: &mut World) {
    for (holder, client) in credentials(w).await {
        for (route, needs) in RULES {
            let (method, path) = route.split_once(' ').unwrap();
            let path = path.replace('T', "/v1/tenants/acme").replace('_', "1");
            let written = w.table.written().len();
            let answer = client.send(method, &path, &[], String::new()).await;
            let refusal = [401, 403].contains(&answer.status).then_some(answer.status);
            assert_eq!(refusal, holder.refusal(route, *needs), "{route} by {holder:?}: {}", answer.text);
            assert!(answer.status < 500 && answer.status != 405, "{route} by {holder:?}: {}", answer.text);
            assert!(refusal.is_none() || w.table.written().len() == written, "{route} by {holder:?} wrote");
        }
    }
    w.drain().await;
}

async fn another_tenants_ids_are_not_found(w: &mut World) {
    w.hook("h", json!({})).await;
    w.receiver.script("/h", &[status(500)]);
    w.api.publish_one().await;
    w.settle().await;
    let delivery = w.api.only_delivery("h").await;
    let token = w.api.post("tokens", json!({ "scopes": ["read"] })).await.is(201);

    // The neighbour's own webhook, event and delivery have the same numbers and times.
    let other = w.api.tenant("other");
    w.hook_of(&other, "theirs", json!({})).await;
    other.publish_one().await;
    w.settle().await;
    for (route, _) in RULES.iter().filter(|(route, _)| route.contains(" T/") && route.contains('_')) {
        let (method, path) = route.split_once(" T/").unwrap();
        let id = match path.split('/').next().unwrap() {
            "webhooks" if method != "PUT" => "h",
            "deliveries" => text(&delivery["id"]),
            "tokens" => text(&token["id"]),
            _ => continue,
        };
        let body = if path.ends_with("recover") { r#"{"since":0}"# } else { "" };
        other.send(method, &path.replace('_', id), &[], body.into()).await.refused(404, "");
    }
    w.api.delete(&format!("/v1/keys/{}", text(&token["id"]))).await.refused(404, "");
    assert_eq!(w.api.only_delivery("h").await, delivery);
    w.drain().await;
}

on_both_back_ends!(each_credential_reaches_just_what_is_documented, another_tenants_ids_are_not_found,);
