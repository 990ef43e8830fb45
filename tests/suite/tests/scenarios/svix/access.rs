//! Every operation against every kind of credential.

use super::*;

/// Each with the scopes that reach it. `A` is an application's path.
const RULES: &[(&str, &str, &[&str])] = &[
    ("GET POST", "app", &[]),
    ("GET PUT PATCH DELETE", "A", &[]),
    ("GET POST", "A/endpoint", &["admin"]),
    ("GET PUT PATCH DELETE", "A/endpoint/1", &["admin"]),
    ("GET", "A/endpoint/1/secret", &["admin"]),
    ("POST", "A/endpoint/1/secret/rotate", &["admin"]),
    ("GET PUT PATCH", "A/endpoint/1/headers", &["admin"]),
    ("GET", "A/endpoint/1/stats", &["admin"]),
    ("GET", "A/endpoint/1/msg", &["admin"]),
    ("POST", "A/endpoint/1/recover", &["admin"]),
    ("POST", "A/endpoint/1/send-example", &["admin"]),
    ("POST", "A/msg", &["publish"]),
    ("GET", "A/msg", &["read", "admin"]),
    ("GET", "A/msg/1", &["read", "admin"]),
    ("DELETE", "A/msg/1/content", &[]),
    ("GET", "A/msg/1/endpoint", &["admin"]),
    ("POST", "A/msg/1/endpoint/1/resend", &["admin"]),
    ("GET", "A/msg/1/attempt/1", &["admin"]),
    ("DELETE", "A/msg/1/attempt/1/content", &[]),
    ("GET", "A/attempt/endpoint/1", &["admin"]),
    ("GET", "A/attempt/msg/1", &["admin"]),
    ("GET", "event-type", &["publish", "read", "admin"]),
    ("GET", "event-type/1", &["publish", "read", "admin"]),
    ("POST", "event-type", &[]),
    ("PUT PATCH DELETE", "event-type/1", &[]),
    ("POST", "auth/app-portal-access/acme", &[]),
    ("POST", "auth/dashboard-access/acme", &[]),
];

async fn each_credential_reaches_what_its_scopes_allow(w: &mut World) {
    let id = create_acme(w).await["id"].clone();
    let link =
        w.api.post("/api/v1/auth/app-portal-access/acme", json!({ "capabilities": ["ViewBase"] })).await;
    let mut holders =
        vec![("admin", "looks", text(&link.is(200)["token"]).to_owned()), ("", "", "unknown".into())];
    for scope in ["publish", "read", "admin"] {
        let key = w.api.post("/v1/keys", json!({ "name": scope, "scopes": [scope] })).await.is(201);
        holders.push((scope, "key", text(&key["token"]).to_owned()));
        holders.push((scope, "own", w.api.token(json!({ "scopes": [scope] })).await));
        holders.push((scope, "foreign", w.api.tenant("other").token(json!({ "scopes": [scope] })).await));
    }
    let written = w.table.written().len();
    for (scope, kind, token) in &holders {
        for (methods, route, scopes) in RULES {
            for (method, name) in
                methods.split(' ').flat_map(|method| [(method, "acme"), (method, text(&id))])
            {
                let path = format!("/api/v1/{}", route.replace('A', &format!("app/{name}")));
                let status = w.api.bearer(token).send(method, &path, &[], String::new()).await.status;
                let is_barred =
                    *kind == "foreign" && route.starts_with('A') || *kind == "looks" && method != "GET";
                let expected = match () {
                    () if scope.is_empty() => &[401][..],
                    () if is_barred || !scopes.contains(scope) => &[403],
                    () => &[200, 404, 422],
                };
                assert!(expected.contains(&status), "{method} {path} by {scope} {kind}: {status}");
            }
        }
    }
    assert_eq!(w.table.written().len(), written);
    let anonymous = w.api.authorization(None);
    assert_error(&anonymous.get(APPS).await, 401, "authentication_failed");
    anonymous.get("/api/v1/health/").await.is(204);
}

async fn portal_access_opens_the_portal_until_logout(w: &mut World) {
    let (path, logout) = ("/api/v1/auth/app-portal-access/acme", "/api/v1/auth/logout");
    assert_error(&w.api.post(path, json!({})).await, 404, "not_found");
    let narrow = w.api.post(path, json!({ "capabilities": ["ViewBase", "CreateAttempts"] })).await;
    assert_invalid(&narrow, &["body", "capabilities"]);
    let link = w.api.post(path, json!({ "application": { "name": "Acme", "uid": "acme" } })).await.is(200);
    assert_eq!(link["url"], format!("http://hookwell.test/portal#token={}", text(&link["token"])));

    let visitor = w.api.bearer(text(&link["token"]));
    assert_has(&visitor.get("/v1/me").await.is(200), json!({ "tenantName": "Acme", "scopes": ["admin"] }));
    assert_error(&w.api.post(logout, json!({})).await, 403, "insufficient access");
    visitor.post(logout, json!({})).await.is(204);
    assert_error(&visitor.get(&acme("endpoint")).await, 401, "authentication_failed");
    w.drain().await;
}

async fn a_revoked_key_neither_publishes_nor_makes_an_application(w: &mut World) {
    create_acme(w).await;
    for uid in ["acme", "new"] {
        let key = w.api.post("/v1/keys", json!({ "name": "k", "scopes": ["publish"] })).await.is(201);
        let publisher = w.api.bearer(text(&key["token"]));
        publisher.post(&acme("msg"), message(json!({}))).await.is(202);
        w.another_api().delete(&format!("/v1/keys/{}", text(&key["id"]))).await.is(204);
        let body = message(json!({ "application": { "name": uid, "uid": uid } }));
        assert_error(&publisher.post(&format!("{APPS}/{uid}/msg"), body).await, 401, "authentication_failed");
    }
    assert_eq!((w.api.log().await.len(), both_ways(&w.api, APPS).await.len()), (2, 1));
    w.drain().await;
}

on_both_back_ends!(
    each_credential_reaches_what_its_scopes_allow,
    portal_access_opens_the_portal_until_logout,
    a_revoked_key_neither_publishes_nor_makes_an_application,
);
