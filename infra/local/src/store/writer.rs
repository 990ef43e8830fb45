//! The one thread that writes. Whatever waits for it shares one transaction and one fsync.

use std::mem;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use hookwell_shared::ports::{Item, PortResult, Unavailable, Write};
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::oneshot;

use super::cache::Cache;
use super::database::{self, Health};
use super::feed::{self, Feed};
use super::items;
use super::queue::{Changes, SqliteQueue};

/// The longest that queue changes and acknowledgements wait in memory. Most messages are finished by then,
/// and never reach the disk.
const SAVE_EVERY: Duration = Duration::from_millis(50);
const JOBS_PER_COMMIT: usize = 1024;

type Reply = oneshot::Sender<PortResult<bool>>;

enum Job {
    Write(Vec<Write>, Reply),
    Shrink(Reply),
    Stop,
}

pub struct Writer {
    jobs: Sender<Job>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

fn unavailable(cause: impl ToString) -> Unavailable {
    Unavailable::new("writing to the store", cause.to_string())
}

impl Writer {
    pub fn spawn(
        connection: Connection,
        cache: &Arc<Cache>,
        feed: &Arc<Feed>,
        queue: &Arc<SqliteQueue>,
        health: &Arc<Health>,
    ) -> std::io::Result<Self> {
        let (jobs, waiting) = mpsc::channel();
        let committer = Committer {
            connection,
            cache: cache.clone(),
            feed: feed.clone(),
            queue: queue.clone(),
            health: health.clone(),
            progress: None,
        };
        let thread = thread::Builder::new().name("store-writer".into()).spawn(|| committer.run(waiting))?;
        Ok(Self { jobs, thread: Mutex::new(Some(thread)) })
    }

    pub async fn write(&self, writes: Vec<Write>) -> PortResult<bool> {
        self.ask(|reply| Job::Write(writes, reply)).await
    }

    /// Ends when all that was asked before this call has been done.
    pub fn catch_up(&self) -> impl Future + use<> {
        let (reply, answer) = oneshot::channel();
        let _ = self.jobs.send(Job::Write(Vec::new(), reply));
        answer
    }

    /// See `database::shrink`.
    pub async fn shrink(&self) -> PortResult<bool> {
        self.ask(Job::Shrink).await
    }

    async fn ask(&self, job: impl FnOnce(Reply) -> Job) -> PortResult<bool> {
        let (reply, answer) = oneshot::channel();
        // A job that nobody takes drops its reply.
        let _ = self.jobs.send(job(reply));
        answer.await.unwrap_or_else(|_| Err(unavailable("the store is closed")))
    }

    pub fn stop(&self) {
        let _ = self.jobs.send(Job::Stop);
        if let Some(thread) = self.thread.lock().take() {
            let _ = thread.join();
        }
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.stop();
    }
}

/// What the workers have sent and finished up to one moment. It is saved whole, so an
/// acknowledgement is never on disk without the messages that its work sent.
struct Progress {
    fanned_out: Vec<u64>,
    queue: Arc<Changes>,
}

struct Committer {
    connection: Connection,
    cache: Arc<Cache>,
    feed: Arc<Feed>,
    queue: Arc<SqliteQueue>,
    health: Arc<Health>,
    /// Kept until a commit has saved it.
    progress: Option<Progress>,
}

impl Committer {
    fn run(mut self, jobs: Receiver<Job>) {
        let mut next_save = Instant::now() + SAVE_EVERY;
        let mut stopping = false;
        while !stopping {
            let first = match jobs.recv_timeout(next_save.saturating_duration_since(Instant::now())) {
                Ok(job) => Some(job),
                Err(RecvTimeoutError::Timeout) => None,
                Err(RecvTimeoutError::Disconnected) => Some(Job::Stop),
            };
            let (mut batch, mut shrinks) = (Vec::new(), Vec::new());
            for job in first.into_iter().chain(jobs.try_iter()).take(JOBS_PER_COMMIT) {
                match job {
                    Job::Write(writes, reply) => batch.push((writes, reply)),
                    Job::Shrink(reply) => shrinks.push(reply),
                    Job::Stop => stopping = true,
                }
            }
            let save_is_due = stopping || Instant::now() >= next_save;
            if save_is_due {
                next_save = Instant::now() + SAVE_EVERY;
            }
            self.commit(batch, save_is_due);
            if save_is_due {
                self.queue.release_senders();
            }
            for reply in shrinks {
                let _ = reply.send(database::shrink(&self.connection).map_err(unavailable));
            }
        }
        // If this fails, the log is still there for the next start.
        let _ = database::checkpoint(&self.connection);
    }

    fn commit(&mut self, batch: Vec<(Vec<Write>, Reply)>, save_is_due: bool) {
        let (writes, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        match self.save_in_order(&writes, save_is_due) {
            Ok((applied, announced)) => {
                let committed = writes.into_iter().zip(&applied).filter(|(_, applied)| **applied);
                self.cache.end_commit(committed.flat_map(|(writes, _)| writes));
                self.feed.extend(announced);
                for (reply, applied) in replies.into_iter().zip(applied) {
                    let _ = reply.send(Ok(applied));
                }
            }
            Err(error) => {
                self.cache.end_commit(std::iter::empty());
                for reply in replies {
                    let _ = reply.send(Err(unavailable(&error)));
                }
            }
        }
    }

    /// Returns which of the writes applied, and the items for the change feed.
    fn save_in_order(
        &mut self,
        batch: &[Vec<Write>],
        save_is_due: bool,
    ) -> rusqlite::Result<(Vec<bool>, Vec<Item>)> {
        if save_is_due {
            // This is left from a commit that failed, and comes first.
            if self.progress.is_some() {
                self.save(Vec::new(), &[])?;
            }
            // In this order, because the fan-out sends before it acknowledges.
            let fanned_out = self.feed.take_finished();
            self.progress = Some(Progress { fanned_out, queue: self.queue.begin_save() });
        }
        let (mut sums, overlaps) = self.cache.begin_commit(batch.iter().flatten().map(Write::key));
        if overlaps {
            // Readers would go on seeing the sum for a moment after the write that replaces it.
            self.save(mem::take(&mut sums), &[])?;
        }
        self.save(sums, batch)
    }

    fn save(&mut self, sums: Vec<Item>, batch: &[Vec<Write>]) -> rusqlite::Result<(Vec<bool>, Vec<Item>)> {
        let outcome = self.transact(&sums, batch);
        self.health.record(&outcome);
        if outcome.is_ok() {
            self.cache.sums_saved(sums);
            if self.progress.take().is_some() {
                self.queue.end_save();
            }
        }
        outcome
    }

    fn transact(&self, sums: &[Item], batch: &[Vec<Write>]) -> rusqlite::Result<(Vec<bool>, Vec<Item>)> {
        // It is deferred, so with nothing to write it does not touch the file.
        let transaction = self.connection.unchecked_transaction()?;
        if self.health.check().is_err() {
            database::touch(&transaction)?;
        }
        for sum in sums {
            items::put(&transaction, sum)?;
        }
        if let Some(progress) = &self.progress {
            progress.queue.save(&transaction)?;
            feed::delete(&transaction, &progress.fanned_out)?;
        }
        let mut announced = Vec::new();
        let mut created = |item: &Item| announced.extend(item.announce.then(|| item.clone()));
        let applied = batch.iter().map(|writes| items::apply(&transaction, writes, &mut created));
        let applied = applied.collect::<rusqlite::Result<_>>()?;
        self.feed.insert(&transaction, &announced)?;
        transaction.commit()?;
        Ok((applied, announced))
    }
}
