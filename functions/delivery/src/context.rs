//! What all deliveries of one process share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use hookwell_shared::App;
use hookwell_shared::domain::webhook::Webhook;
use hookwell_shared::ports::Transport;

use crate::destination::{Aws, Destination, Http};
use crate::room::{Limits, Room};
use crate::scheduler::Scheduler;

pub struct Context {
    pub app: Arc<App>,
    http: Http,
    aws: Aws,
    pub room: Room,
    pub scheduler: Box<dyn Scheduler>,
    stopping: AtomicBool,
}

impl Context {
    pub fn new(
        app: Arc<App>,
        transport: Arc<dyn Transport>,
        limits: Limits,
        scheduler: Box<dyn Scheduler>,
    ) -> Self {
        Self {
            app,
            http: Http::new(transport),
            aws: Aws::default(),
            room: Room::new(limits),
            scheduler,
            stopping: false.into(),
        }
    }

    pub fn destination(&self, webhook: &Webhook) -> &dyn Destination {
        if webhook.aws.is_some() { &self.aws } else { &self.http }
    }

    pub fn stop(&self) {
        self.stopping.store(true, Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }
}
