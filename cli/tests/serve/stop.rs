//! SIGTERM.

use serde_json::json;
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::eventually;
use crate::receiver::Receiver;
use crate::server::{KEY, Server, serve};

async fn publish(server: &Server, count: usize) -> Vec<String> {
    let ids: Vec<_> = (0..count).map(|number| format!("event-{number}")).collect();
    for ids in ids.chunks(100) {
        let events: Vec<_> =
            ids.iter().map(|id| json!({ "event": "order.paid", "eventId": id, "data": 1 })).collect();
        server.api.post("/v1/tenants/acme/events/batch", json!({ "events": events })).await;
    }
    ids
}

#[tokio::test]
async fn attempts_under_way_are_recorded_and_the_backlog_waits_for_the_next_start() {
    for (mut webhook, at_once) in
        [(json!({}), 256), (json!({ "ordered": true }), 1), (json!({ "maxConcurrency": 5 }), 5)]
    {
        let (folder, receiver) = (tempdir().unwrap(), Receiver::hanging().await);
        let server = Server::start(&mut serve(folder.path())).await;
        (webhook["url"], webhook["timeoutSeconds"]) = (json!(receiver.url), json!(30));
        server.api.add_webhook("acme", webhook).await;
        let ids = publish(&server, at_once + 20).await;
        eventually("attempts are under way", async || receiver.ids().len() == at_once).await;

        server.terminate().await;
        eventually("the port is shut", async || TcpStream::connect(&server.api.address).await.is_err()).await;
        receiver.release();
        let (status, log) = server.exit().await;
        assert!(status.success() && !log.contains("WARN") && !log.contains("ERROR"), "{log}");
        assert_eq!(receiver.ids().len(), at_once, "a request started");

        let server = Server::start(&mut serve(folder.path())).await;
        receiver.gets(&ids).await;
        server.stop().await;
        assert_eq!(receiver.ids().len(), ids.len(), "an event was sent twice");
        assert!(at_once > 1 || receiver.ids() == ids, "the order was lost");
    }
}

/// A rate-limited webhook's deliveries are claimed a little before their requests are due.
#[tokio::test]
async fn a_delivery_that_is_claimed_and_not_sent_waits_too() {
    let (folder, receiver) = (tempdir().unwrap(), Receiver::start().await);
    let server = Server::start(&mut serve(folder.path())).await;
    server.api.add_webhook("acme", json!({ "url": receiver.url, "rateLimit": 100 })).await;
    let ids = publish(&server, 300).await;
    eventually("it is under way", async || receiver.ids().len() >= 20).await;
    let log = server.stop().await;
    let (_, after) = log.split_once("draining").unwrap();
    assert!(!after.contains("ERROR"), "{after}");

    let server = Server::start(&mut serve(folder.path())).await;
    receiver.gets(&ids).await;
    server.stop().await;
    assert_eq!(receiver.ids().len(), ids.len(), "an event was sent twice");
}

#[tokio::test]
async fn a_request_under_way_is_answered() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let body = r#"{"event":"order.paid","eventId":"last","data":1}"#;
    let head = format!(
        "POST /v1/tenants/acme/events HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {KEY}\r\n\
         Expect: 100-continue\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    let mut client = TcpStream::connect(&server.api.address).await.unwrap();
    client.write_all(head.as_bytes()).await.unwrap();
    client.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).await.unwrap();

    server.terminate().await;
    eventually("the port is shut", async || TcpStream::connect(&server.api.address).await.is_err()).await;
    client.write_all(body.as_bytes()).await.unwrap();
    let mut answer = String::new();
    client.read_to_string(&mut answer).await.unwrap();
    assert!(answer.starts_with("HTTP/1.1 202"), "{answer}");
    assert!(server.exit().await.0.success());
    assert_eq!(Server::start(&mut serve(folder.path())).await.api.logged("acme").await, ["last"]);
}
