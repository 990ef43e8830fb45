//! The API of Svix's open server, translated onto Hookwell's own actions, access rules and stores.
//!
//! An application is a tenant, an endpoint a webhook, a message an event, and an event type a catalog entry.

mod applications;
mod attempts;
mod endpoint_secrets;
mod endpoints;
mod errors;
mod event_types;
mod history;
mod messages;
mod paging;
mod portal;
mod publish;
mod query;
mod resend;
mod scan;
mod selection;
mod status;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::map_response;
use axum::routing::{MethodRouter, any, delete, get, post};
use hookwell_shared::domain::credential::Access::{self, *};
use hookwell_shared::schemas::Validators;
use hookwell_shared::{App, Error};

use crate::Problem;
use crate::call::Gate;

/// Each route has the access rule of its counterpart under `/v1`. `A` stands for an application's path, and `E`
/// and `M` for those of its endpoints and messages.
fn table() -> Vec<(Access, &'static str, MethodRouter<Gate>)> {
    let healthy = || get(async || StatusCode::NO_CONTENT);
    vec![
        (Public, "/health", healthy()),
        (Public, "/health/ping", healthy()),
        (AdminKey, "/app", get(applications::list).post(applications::create)),
        (
            AdminKey,
            "A",
            get(applications::get)
                .put(applications::put)
                .patch(applications::patch)
                .delete(applications::delete),
        ),
        (Admin, "A/endpoint", get(endpoints::list).post(endpoints::create)),
        (
            Admin,
            "E",
            get(endpoints::get).put(endpoints::put).patch(endpoints::patch).delete(endpoints::delete),
        ),
        (Admin, "E/secret", get(endpoint_secrets::get)),
        (Admin, "E/secret/rotate", post(endpoint_secrets::rotate)),
        (
            Admin,
            "E/headers",
            get(endpoint_secrets::get_headers)
                .put(endpoint_secrets::put_headers)
                .patch(endpoint_secrets::patch_headers),
        ),
        (Admin, "E/stats", get(history::stats)),
        (Admin, "E/msg", get(history::messages_of_endpoint)),
        (Admin, "E/recover", post(resend::recover)),
        (Admin, "E/send-example", post(resend::send_example)),
        (Publish, "A/msg", post(publish::create)),
        (Read, "A/msg", get(messages::list)),
        (Read, "M", get(messages::get)),
        (AdminKey, "M/content", delete(messages::expunge)),
        (Admin, "M/endpoint", get(history::endpoints_of_message)),
        (Admin, "M/endpoint/{endpoint}/resend", post(resend::resend)),
        (Admin, "M/attempt/{attempt}", get(attempts::get)),
        (AdminKey, "M/attempt/{attempt}/content", delete(attempts::expunge)),
        (Admin, "A/attempt/endpoint/{endpoint}", get(attempts::of_endpoint)),
        (Admin, "A/attempt/msg/{message}", get(attempts::of_message)),
        (Catalog, "/event-type", get(event_types::list)),
        (AdminKey, "/event-type", post(event_types::create)),
        (Catalog, "/event-type/{*name}", get(event_types::get)),
        (
            AdminKey,
            "/event-type/{*name}",
            delete(event_types::delete).put(event_types::put).patch(event_types::patch),
        ),
        (AdminKey, "/auth/app-portal-access/{application}", post(portal::access)),
        (AdminKey, "/auth/dashboard-access/{application}", post(portal::access)),
        (AnyCredential, "/auth/logout", post(portal::logout)),
    ]
}

pub fn router(app: &Arc<App>, validators: &Arc<Validators>) -> Router {
    let mut router = Router::new();
    for (access, path, methods) in table() {
        let methods = Gate { app: app.clone(), validators: validators.clone(), access }.guard(methods);
        let path = path.replace('E', "A/endpoint/{endpoint}").replace('M', "A/msg/{message}");
        let path = format!("/api/v1{}", path.replace('A', "/app/{application}"));
        // Older SDKs end every path with a slash. A wildcard takes that in.
        if !path.contains('*') {
            router = router.route(&format!("{path}/"), methods.clone());
        }
        router = router.route(&path, methods);
    }
    let refusal = |status| {
        let detail = "Hookwell has the operations of Svix's open server, and this is none of them";
        move || async move { Problem::from(Error::refused(status, "not_implemented", detail)) }
    };
    router
        .method_not_allowed_fallback(refusal(405))
        .route("/api/v1/{*rest}", any(refusal(404)))
        .layer(map_response(errors::reword))
}
