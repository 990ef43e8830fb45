//! Tells the server's tasks to take no new work.

use tokio::sync::watch;

#[derive(Clone)]
pub struct Stopping(watch::Receiver<bool>);

impl Stopping {
    pub fn new() -> (watch::Sender<bool>, Self) {
        let (stop, stopped) = watch::channel(false);
        (stop, Self(stopped))
    }

    pub fn has_begun(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn begun(&self) {
        // An error means that the server is gone altogether.
        let _ = self.0.clone().wait_for(|stopping| *stopping).await;
    }
}
