//! `/v1/ws` over real sockets.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tempfile::tempdir;
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::{interval, timeout};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::server::{KEY, Server, serve};
use crate::{PATIENCE, eventually};

type Socket = WebSocketStream<TcpStream>;

async fn connect(server: &Server, query: &str) -> Result<Socket, Error> {
    let socket = TcpSocket::new_v4().unwrap();
    // Or the kernel would read on a stalled client's behalf.
    socket.set_recv_buffer_size(128 << 10).unwrap();
    let stream = socket.connect(server.api.address.parse().unwrap()).await.unwrap();
    Ok(client_async(format!("ws://{}/v1/ws?{query}", server.api.address), stream).await?.0)
}

async fn subscribe(server: &Server, since: u64) -> Socket {
    let mut socket = connect(server, &format!("tenant=acme&token={KEY}")).await.unwrap();
    socket.send(Message::text(json!({ "type": "subscribe", "since": since }).to_string())).await.unwrap();
    socket
}

/// The next text frame, or how the connection ended.
async fn next(socket: &mut Socket) -> Result<Value, Option<CloseCode>> {
    loop {
        match timeout(PATIENCE, socket.next()).await.unwrap() {
            Some(Ok(Message::Text(text))) => return Ok(serde_json::from_str(&text).unwrap()),
            Some(Ok(Message::Close(frame))) => return Err(frame.map(|frame| frame.code)),
            Some(Ok(_)) => {}
            Some(Err(_)) | None => return Err(None),
        }
    }
}

/// Reads events until `caughtUp` or the end.
async fn read_seqs(socket: &mut Socket, seqs: &mut Vec<u64>) {
    while let Ok(frame) = next(socket).await
        && frame["type"] == "event"
    {
        seqs.push(frame["event"]["seq"].as_u64().unwrap());
    }
}

#[tokio::test]
async fn replays_goes_live_and_says_goodbye() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    server.api.publish("acme", "old", "").await;
    let mut socket = subscribe(&server, 0).await;
    assert_eq!(next(&mut socket).await.unwrap()["event"]["eventId"], "old");
    assert_eq!(next(&mut socket).await.unwrap(), json!({ "type": "caughtUp", "latest": 1 }));
    server.api.publish("acme", "live", "").await;
    assert_eq!(next(&mut socket).await.unwrap()["event"]["eventId"], "live");
    server.stop().await;
    assert_eq!(next(&mut socket).await, Err(Some(CloseCode::Away)));
}

#[tokio::test]
async fn refuses_bad_credentials_before_the_upgrade() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let issued = server.api.post("/v1/tenants/acme/tokens", json!({ "scopes": ["read"] })).await;
    let token = issued["token"].as_str().unwrap();
    for (query, status) in [
        ("tenant=acme".to_string(), 401),
        ("tenant=acme&token=wrong".to_string(), 401),
        (format!("tenant=other&token={token}"), 403),
        (format!("tenant=acme&tenant=other&token={token}"), 400),
    ] {
        let Err(Error::Http(response)) = connect(&server, &query).await else { panic!("{query} was let in") };
        assert_eq!(response.status(), status, "{query}");
    }
    assert_eq!(server.api.status("/v1/ws?tenant=acme").await, 400);
    assert_eq!(server.api.metric("websockets").await, 0);
}

#[tokio::test]
async fn a_large_frame_ends_the_connection() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let mut socket = subscribe(&server, 0).await;
    assert_eq!(next(&mut socket).await.unwrap()["type"], "caughtUp");
    socket.send(Message::text(" ".repeat(5000))).await.unwrap();
    assert!(next(&mut socket).await.is_err());
    eventually("it is forgotten", async || server.api.metric("websockets").await == 0).await;
}

#[tokio::test]
async fn a_reader_that_stalls_is_cut_off_and_resumes_without_a_gap() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let events = vec![json!({ "event": "order.paid", "data": "x".repeat(30_000) }); 100];
    for _ in 0..6 {
        server.api.post("/v1/tenants/acme/events/batch", json!({ "events": events })).await;
    }
    let everything: Vec<u64> = (1..=600).collect();

    let mut stalled = subscribe(&server, 0).await;
    let mut beside_it = Vec::new();
    read_seqs(&mut subscribe(&server, 0).await, &mut beside_it).await;
    assert_eq!(beside_it, everything);
    eventually("the stalled reader is cut off", async || server.api.metric("websockets").await == 0).await;

    let mut seqs = Vec::new();
    read_seqs(&mut stalled, &mut seqs).await;
    assert!(seqs.len() < everything.len(), "the server buffered all 18 MB");
    let since = seqs.last().copied().unwrap_or(0);
    read_seqs(&mut subscribe(&server, since).await, &mut seqs).await;
    assert_eq!(seqs, everything);
}

#[tokio::test]
async fn a_reader_that_takes_a_steady_64_kb_a_second_is_kept() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let events = vec![json!({ "event": "order.paid", "data": "x".repeat(31_000) }); 100];
    for _ in 0..4 {
        server.api.post("/v1/tenants/acme/events/batch", json!({ "events": events })).await;
    }

    let (mut socket, mut seqs) = (subscribe(&server, 0).await, Vec::new());
    let mut pace = interval(Duration::from_micros(31_000 * 1_000_000 / 64_000));
    for _ in 0..50 {
        pace.tick().await;
        seqs.push(next(&mut socket).await.unwrap()["event"]["seq"].as_u64().unwrap());
    }
    read_seqs(&mut socket, &mut seqs).await;
    assert!(seqs.iter().copied().eq(1..=400), "it was closed after {} events", seqs.len());
}
