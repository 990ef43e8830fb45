//! Serves the customer portal: one page in the team's branding, and the files it loads.
//!
//! Nothing here needs a credential. The page takes one from its URL's fragment and calls the API with it.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::response::{Html, Redirect};
use axum::routing::get;
use bytes::Bytes;
use hookwell_shared::PortalSettings;

macro_rules! embed {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("../portal/", $path)))),*] };
}

const ASSETS: &[(&str, &str)] = embed![
    "api.js",
    "forms/actions.js",
    "forms/advanced.js",
    "forms/credentials.js",
    "forms/event-picker.js",
    "forms/outage.js",
    "forms/receiver.js",
    "forms/secret.js",
    "forms/templates.js",
    "forms/webhook.js",
    "jobs.js",
    "json.js",
    "logo.svg",
    "main.js",
    "pages/catalog.js",
    "pages/deliveries.js",
    "pages/delivery.js",
    "pages/entry.js",
    "pages/events.js",
    "pages/trouble.js",
    "pages/webhook.js",
    "pages/webhooks.js",
    "router.js",
    "snippets.js",
    "styles/base.css",
    "styles/content.css",
    "styles/controls.css",
    "styles/data.css",
    "ui/code.js",
    "ui/dialog.js",
    "ui/dom.js",
    "ui/health.js",
    "ui/table.js",
    "ui/time.js",
    "ui/waiting.js",
    "ui/widgets.js",
];

/// The page runs only its own scripts, and the browser refuses to parse any string as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

pub fn router(settings: &PortalSettings) -> Router {
    let folder = asset_folder();
    let page = Bytes::from(page(settings, &folder));
    let page_headers = [
        (header::CONTENT_SECURITY_POLICY, policy(&settings.frame_origins)),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
        (header::REFERRER_POLICY, HeaderValue::from_static("no-referrer")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-cache")),
    ];
    let router = Router::new()
        .route("/portal", get((page_headers, Html(page))))
        .route("/portal/", get(Redirect::permanent("../portal")));
    ASSETS.iter().fold(router, |router, &(path, text)| {
        let headers = [
            (header::CONTENT_TYPE, content_type(path)),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        ];
        router.route(&format!("/{folder}/{path}"), get((headers, text)))
    })
}

/// Named after the assets' content, so browsers keep them until a release changes one.
/// It is relative to the page, so the portal works under any path prefix.
fn asset_folder() -> String {
    let mut hasher = DefaultHasher::new();
    ASSETS.hash(&mut hasher);
    format!("portal/{:016x}", hasher.finish())
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    }
}

fn page(settings: &PortalSettings, assets: &str) -> String {
    format!(
        include_str!("../portal/index.html"),
        assets = assets,
        name = escape(settings.name.as_deref().unwrap_or("Hookwell")),
        color = escape(settings.color.as_deref().unwrap_or_default()),
        logo = settings.logo.as_deref().map_or_else(|| format!("{assets}/logo.svg"), escape),
    )
}

/// Makes text safe between tags and within double quotes.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}

fn policy(frame_origins: &[String]) -> HeaderValue {
    // Any other character could end the source list and start a directive of its own.
    let is_source =
        |origin: &&str| origin.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._:/*".contains(&b));
    let (sources, refused): (Vec<_>, Vec<_>) = frame_origins.iter().map(String::as_str).partition(is_source);
    if !refused.is_empty() {
        tracing::warn!(?refused, "ignoring portal frame origins that are not like https://app.example.com");
    }
    let ancestors = if sources.is_empty() { "'none'".to_owned() } else { sources.join(" ") };
    HeaderValue::try_from(format!("{POLICY}; frame-ancestors {ancestors}"))
        .expect("the policy is plain ASCII")
}
