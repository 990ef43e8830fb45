//! A request that has passed its route's access rule. It is a handler's only way to the stores, so no
//! handler can forget the check.

use std::sync::Arc;

use axum::RequestPartsExt;
use axum::body::HttpBody;
use axum::extract::{FromRequest, RawPathParams, Request};
use axum::http::header;
use axum::http::request::Parts;
use bytes::Bytes;
use hookwell_shared::actions::Actor;
use hookwell_shared::domain::credential::{Access, Credential, Presented};
use hookwell_shared::domain::idempotency::{self, RequestKey};
use hookwell_shared::domain::ids::Generation;
use hookwell_shared::domain::tenant::{self, Tenant};
use hookwell_shared::domain::trace;
use hookwell_shared::schemas::Validators;
use hookwell_shared::store::{Reader, aliases, tenants};
use hookwell_shared::{App, Error, Result, access, json};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{MAX_REQUEST_BYTES, Problem, request_too_large};

/// Parsed JSON can take forty times its bytes. This also keeps a catalog listing within one table item.
const MAX_SETTINGS_BYTES: usize = 256 * 1024;

/// One route's state.
#[derive(Clone)]
pub struct Gate {
    pub app: Arc<App>,
    pub validators: Arc<Validators>,
    pub access: Access,
}

pub struct Call {
    pub app: Arc<App>,
    pub validators: Arc<Validators>,
    pub credential: Credential,
    /// The tenant in the path. Until its first use it has `Generation::NONE`, and reads as empty.
    pub tenant: Tenant,
    /// For a publish, this may have trusted the cache. See [`Reader`].
    pub reader: Reader,
    pub parts: Parts,
    pub body: Bytes,
    access: Access,
    params: RawPathParams,
}

impl FromRequest<Gate> for Call {
    type Rejection = Problem;

    async fn from_request(request: Request, gate: &Gate) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let params = parts.extract().await.map_err(|_| Error::invalid("path", "it is not valid UTF-8"))?;
        let Gate { app, validators, access } = gate.clone();
        // A request with an `Idempotency-Key` brings an app that holds its writes back.
        let app = parts.extensions.remove().unwrap_or(app);
        let (credential, tenant, reader) = (Credential::Anonymous, Tenant::unused(""), Reader::fresh());
        let mut call =
            Self { app, validators, credential, tenant, reader, parts, body: Bytes::new(), access, params };

        let reader = if access == Access::Publish { Reader::hopeful() } else { Reader::fresh() };
        match call.authorize(reader).await {
            Err(_) if call.reader.has_assumed() => call.authorize(Reader::fresh()).await?,
            outcome => outcome?,
        }

        if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
            return Err(request_too_large().into());
        }
        call.body = match Limited::new(body, MAX_REQUEST_BYTES).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => return Err(request_too_large().into()),
            Err(_) => return Err(Error::invalid("body", "it did not arrive whole; send it again").into()),
        };
        Ok(call)
    }
}

impl Call {
    /// The one place where access to a route is decided.
    pub async fn authorize(&mut self, reader: Reader) -> Result<()> {
        self.reader = reader;
        let app = &*self.app;
        let header = self.parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
        let (credential, own) = match header.and_then(Presented::from_header) {
            Some(presented) if self.access != Access::Public => {
                access::authenticate(&mut self.reader, app, &presented).await?
            }
            _ => (Credential::Anonymous, None),
        };
        let access = if self.access == Access::Catalog && app.settings.public_catalog {
            Access::Public
        } else {
            self.access
        };
        // In Svix's API a tenant also answers to its Svix id.
        let application = match find_param(&self.params, "application") {
            Some(name) if !matches!(credential, Credential::Anonymous) => {
                Some(aliases::tenant_id(&mut self.reader, app, name).await?)
            }
            _ => None,
        };
        let asked = application.as_deref().or(find_param(&self.params, "tenant"));
        credential.authorize(access, asked, !self.parts.method.is_safe())?;

        self.credential = credential;
        if let Some(own) = own {
            self.tenant = own;
        } else if let Some(id) = asked {
            self.tenant = match tenant::check_id(id) {
                Ok(()) => tenants::get(&mut self.reader, app, id).await?,
                // Svix has uids that no tenant can have. Looking one up is a 404, and only making it a 422.
                Err(_) if application.is_some() => None,
                Err(error) => return Err(error),
            }
            .unwrap_or_else(|| Tenant::unused(id));
        }
        Ok(())
    }

    /// Whether a publish that has trusted the cache must be tried afresh. No refusal may rest on the cache.
    pub fn must_read_afresh(&self, error: &Error) -> bool {
        matches!(error, Error::Stale | Error::Refused { .. }) && self.reader.has_assumed()
    }

    /// The token is in the fragment, which reaches no server's log and no `Referer`.
    pub fn portal_url(&self, token: &str) -> String {
        let (uri, headers) = (&self.parts.uri, &self.parts.headers);
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let scheme = uri.scheme_str().or(text("x-forwarded-proto")).unwrap_or("http");
        let host = text(header::HOST.as_str()).or(uri.authority().map(|authority| authority.as_str()));
        let own = format!("{scheme}://{}", host.unwrap_or("localhost"));
        let base = self.app.settings.public_url.as_ref().unwrap_or(&own);
        format!("{}/portal#token={token}", base.trim_end_matches('/'))
    }

    pub fn actor(&self) -> Actor<'_> {
        Actor { credential: &self.credential, tenant: &self.tenant }
    }

    pub fn generation(&self) -> Generation {
        self.tenant.generation
    }

    pub fn request_key(&self) -> Result<Option<RequestKey>> {
        let Some(header) = self.parts.headers.get(idempotency::HEADER) else { return Ok(None) };
        let path = self.parts.uri.path_and_query().map_or("", |path| path.as_str());
        RequestKey::new(header.as_bytes(), &self.credential, path, &self.body)
    }

    pub fn traceparent(&self) -> Option<String> {
        trace::parse(self.parts.headers.get(trace::HEADER)?.to_str().ok()?)
    }

    pub fn param(&self, name: &str) -> &str {
        find_param(&self.params, name).unwrap_or_default()
    }

    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        if self.body.len() > MAX_SETTINGS_BYTES {
            return Err(Error::too_large(
                "body",
                format!("the limit on this route is {MAX_SETTINGS_BYTES} bytes"),
            ));
        }
        self.json_with_payloads()
    }

    /// For bodies that may fill a request, since their payloads are not parsed.
    pub fn json_with_payloads<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        json::parse_body(&self.body)
    }

    /// For routes that take no fields, and must not seem to accept any.
    pub fn no_fields(&self) -> Result<()> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct NoFields {}
        self.json::<NoFields>().map(drop)
    }

    /// A parameter with no value counts as left out.
    pub fn query<T: DeserializeOwned>(&self) -> Result<T> {
        let pairs = self.parts.uri.query().unwrap_or_default().split('&');
        let is_blank = |pair: &&str| pair.split_once('=').is_some_and(|(_, value)| value.is_empty());
        let query = pairs.filter(|pair| !is_blank(pair)).collect::<Vec<_>>().join("&");
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        serde_path_to_error::deserialize(pairs).map_err(|error| match error.path().to_string().as_str() {
            "." => Error::invalid("query", error.inner()),
            field => Error::invalid(field, error.inner()),
        })
    }
}

fn find_param<'a>(params: &'a RawPathParams, name: &str) -> Option<&'a str> {
    params.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
}
