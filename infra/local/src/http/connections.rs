//! Accepts connections, and closes those that only take up room.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::admission::Admission;
use super::turn::Turn;
use crate::stopping::Stopping;

const MAX_CONNECTIONS: usize = 2048;
/// Also the limit of a request's head.
const READ_BUFFER_BYTES: usize = 64 << 10;
/// Left to itself, the kernel buffers megabytes and takes more only when a third of them has gone. A slow
/// reader would then look like one that has stopped.
const SEND_BUFFER_BYTES: u32 = 192 << 10;
/// How long a client may take to begin a request, to send it, or to read the answer. Load balancers
/// keep an idle connection for 60 s, and should be the ones to close it.
const PATIENCE: Duration = Duration::from_secs(75);
/// The same while others are being turned away, or the server is stopping.
const SHORT_PATIENCE: Duration = Duration::from_secs(3);
/// Patience is counted in rounds, which a busy server makes late, so that its own delays are not held
/// against a client.
const ROUND: Duration = Duration::from_millis(500);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    // Accepted connections inherit it.
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.bind(address)?;
    socket.listen(MAX_CONNECTIONS as u32)
}

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    turns: Vec<(Arc<Turn>, AbortHandle)>,
}

impl Connections {
    fn end_round(&mut self, patience: Duration) {
        self.turns.iter().for_each(|(turn, _)| turn.add_wait(ROUND));
        self.close_slower_than(patience);
    }

    fn close_slower_than(&mut self, patience: Duration) {
        self.turns.retain(|(turn, task)| {
            if turn.client_has_taken(patience) {
                task.abort();
            }
            !task.is_finished()
        });
    }
}

pub async fn serve(
    listener: TcpListener,
    limit: usize,
    router: Router,
    admission: Arc<Admission>,
    stopping: Stopping,
) {
    let limit = limit.min(MAX_CONNECTIONS);
    let mut open = Connections::default();
    let mut rounds = interval(ROUND);
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let is_full = open.tasks.len() >= limit;
        admission.full.store(is_full, Relaxed);
        tokio::select! {
            accepted = listener.accept(), if !is_full => match accepted {
                Ok((stream, _)) => {
                    let turn = Arc::new(Turn::of_client());
                    let connection = converse(stream, turn.clone(), router.clone(), admission.clone(), stopping.clone());
                    open.turns.push((turn, open.tasks.spawn(connection)));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    open.close_slower_than(SHORT_PATIENCE);
                    sleep(Duration::from_millis(100)).await;
                }
            },
            Some(_) = open.tasks.join_next() => {}
            _ = rounds.tick() => {
                let is_crowded = admission.take_crowded() || is_full;
                open.end_round(if is_crowded { SHORT_PATIENCE } else { PATIENCE });
            }
            () = stopping.begun() => break,
        }
    }
    drop(listener);
    while !open.tasks.is_empty() {
        tokio::select! {
            _ = open.tasks.join_next() => {}
            _ = rounds.tick() => open.end_round(SHORT_PATIENCE),
        }
    }
}

async fn converse(
    stream: TcpStream,
    turn: Arc<Turn>,
    router: Router,
    admission: Arc<Admission>,
    stopping: Stopping,
) {
    // This fails only for a connection that is gone already.
    let _ = stream.set_nodelay(true);
    let service =
        service_fn(|request| async { Ok::<_, Infallible>(admission.answer(request, &router, &turn).await) });
    let mut builder = http1::Builder::new();
    // With `half_close`, a client that hangs up does not cancel its publish halfway, which would
    // leave a hole in the log for readers to wait at.
    builder.half_close(true).max_buf_size(READ_BUFFER_BYTES).header_read_timeout(None);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service).with_upgrades());
    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = stopping.begun() => connection.as_mut().graceful_shutdown(),
    }
    let _ = connection.await;
}
