//! The Lambda function behind the HTTP API.
//!
//! It prints no metrics: API Gateway counts requests and failures for free, and log bytes are billed.

use hookwell_shared::aws::Patience;
use hookwell_shared::aws::lambda::{Error, Setup, http_api};
use lambda_http::tower::ServiceExt;
use lambda_http::{Request, RequestExt, service_fn};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let setup = Setup::start_with(Patience::Caller).await?;
    let app = setup.with_keys()?.with_admin_key()?.with_customer_aws().app()?;
    let router = hookwell_api::router(app);
    lambda_http::run(service_fn(|mut request: Request| {
        let router = router.clone();
        async move {
            *request.uri_mut() = http_api::with_raw_path(request.uri(), request.raw_http_path())?;
            Ok::<_, Error>(router.oneshot(request).await?)
        }
    }))
    .await
}
