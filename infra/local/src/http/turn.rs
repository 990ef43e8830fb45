//! Whether a connection waits for its client or for the server.

use std::time::Duration;

use parking_lot::Mutex;

/// How long it has been waiting for its client. `None` while the server is at work.
pub struct Turn(Mutex<Option<Duration>>);

impl Turn {
    pub fn of_client() -> Self {
        Self(Mutex::new(Some(Duration::ZERO)))
    }

    pub fn pass_to_client(&self) {
        *self.0.lock() = Some(Duration::ZERO);
    }

    pub fn pass_to_server(&self) {
        *self.0.lock() = None;
    }

    pub fn add_wait(&self, time: Duration) {
        if let Some(waited) = &mut *self.0.lock() {
            *waited += time;
        }
    }

    pub fn client_has_taken(&self, patience: Duration) -> bool {
        self.0.lock().is_some_and(|waited| waited > patience)
    }
}
