//! The four functions, with the real handlers.

use std::sync::Arc;

use axum::Router;
use hookwell_delivery::Worker;
use hookwell_shared::App;
use hookwell_shared::ports::Transport;
use hookwell_stream::Streams;

use super::instance::Instance;
use super::lambda::Function;
use super::services::Services;
use crate::template::TEMPLATE;
use crate::world::World;

pub struct Stack {
    pub services: Arc<Services>,
    pub api: Function<Router>,
    pub fanout: Function<Arc<App>>,
    pub delivery: Function<Worker>,
    pub stream: Function<Streams>,
}

impl Stack {
    /// `receivers` gives an instance its way to the customers' servers.
    pub fn new(
        services: &Arc<Services>,
        receivers: impl Fn(Arc<Instance>) -> Arc<dyn Transport> + Send + Sync + 'static,
    ) -> Arc<Self> {
        let (api_timeout, timeout) = (TEMPLATE.api_timeout, TEMPLATE.timeout);
        Arc::new(Self {
            services: services.clone(),
            api: Function::new(services, api_timeout, 0.0, |instance| hookwell_api::router(instance.app())),
            fanout: Function::new(services, timeout, 0.05, |instance| instance.app()),
            delivery: Function::new(services, timeout, 0.2, move |instance| {
                Worker::new(instance.app(), receivers(instance))
            }),
            stream: Function::new(services, timeout, 0.05, |instance| Streams::new(instance.app(), instance)),
        })
    }

    pub fn world(&self) -> &World {
        &self.services.world
    }
}
