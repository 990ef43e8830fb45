//! Too many callers, slow callers and hanging receivers.

use futures_util::StreamExt;
use futures_util::future::{join_all, ready};
use futures_util::stream::FuturesUnordered;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tempfile::tempdir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::receiver::Receiver;
use crate::server::{KEY, Server, serve, serve_after};
use crate::{eventually, noise};

/// Sends the head of a publish, and the first bytes of its body.
async fn begin_upload(server: &Server, declared: usize, sent: &[u8]) -> TcpStream {
    let mut client = TcpStream::connect(&server.api.address).await.unwrap();
    let head = format!(
        "POST /v1/tenants/acme/events HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {KEY}\r\n\
         Content-Length: {declared}\r\n\r\n"
    );
    // The server may turn it away before it has all been sent.
    let _ = client.write_all(&[head.as_bytes(), sent].concat()).await;
    client
}

async fn answer(client: &mut TcpStream) -> String {
    let mut buffer = vec![0; 4096];
    let length = client.read(&mut buffer).await.unwrap_or(0);
    String::from_utf8_lossy(&buffer[..length]).to_lowercase()
}

#[tokio::test]
async fn a_flood_of_large_bodies_is_turned_away_and_small_ones_go_on() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let all_but_the_end = vec![b' '; 3_999_999];
    let mut clients = join_all((0..60).map(|_| begin_upload(&server, 4_000_000, &all_but_the_end))).await;
    server.api.publish("acme", "small", "").await;

    // The few that fit never end, so they are never answered, or are closed for being slow.
    let answers = clients.iter_mut().map(answer).collect::<FuturesUnordered<_>>();
    let answers: Vec<_> = answers.filter(|answer| ready(!answer.is_empty())).take(30).collect().await;
    assert_eq!(answers.len(), 30);
    for answer in answers {
        assert!(
            ["http/1.1 503", "retry-after:", "problem+json"].iter().all(|part| answer.contains(part)),
            "{answer}"
        );
    }
    #[cfg(target_os = "linux")]
    assert!(server.peak_megabytes() < 150, "240 MB were offered, and it took {}", server.peak_megabytes());
    drop(clients);
    server.api.publish("acme", "large", &noise(1_000_000)).await;
}

#[tokio::test]
async fn every_publish_of_a_burst_is_either_stored_or_refused() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let data = noise(500_000);
    // They are made first, since a client that dawdles over an open connection is cut off.
    let ids = (0..60).map(|number| format!("event-{number}"));
    let requests: Vec<_> = ids.map(|id| (server.api.publishing("acme", &id, &data), id)).collect();
    let publish = async |(request, id): (RequestBuilder, String)| {
        let status = request.send().await.unwrap().status().as_u16();
        assert!([202, 503].contains(&status), "{status}");
        (status == 202).then_some(id)
    };
    let mut accepted: Vec<_> =
        join_all(requests.into_iter().map(publish)).await.into_iter().flatten().collect();
    let mut logged = server.api.logged("acme").await;
    accepted.sort();
    logged.sort();
    assert!(!accepted.is_empty());
    assert_eq!(logged, accepted);
}

#[tokio::test]
async fn a_request_past_the_limit_gets_its_413_sent_or_not() {
    let folder = tempdir().unwrap();
    let server = Server::start(&mut serve(folder.path())).await;
    let mut unsent = begin_upload(&server, 1 << 40, b"").await;
    assert!(answer(&mut unsent).await.starts_with("http/1.1 413"));
    let sent =
        server.api.request(Method::POST, "/v1/tenants/acme/events").body(vec![b' '; 20 << 20]).send().await;
    assert_eq!(sent.unwrap().json::<Value>().await.unwrap()["status"], 413);
}

#[tokio::test]
async fn idle_and_slow_clients_make_way() {
    let folder = tempdir().unwrap();
    // This leaves room for 50 connections.
    let server = Server::start(&mut serve_after("ulimit -n 250", folder.path())).await;
    let mut loiterers = Vec::new();
    for _ in 0..30 {
        loiterers.push(TcpStream::connect(&server.api.address).await.unwrap());
        loiterers.push(begin_upload(&server, 100, b"{").await);
    }
    server.api.publish("acme", "served", "").await;
    assert_eq!(answer(&mut loiterers[0]).await, "", "the idle connection is closed");
    assert_eq!(answer(&mut loiterers[1]).await, "", "the slow upload is closed");
}

#[tokio::test]
async fn hanging_receivers_hold_a_bounded_share_and_get_the_rest_later() {
    // One webhook stops at a third of the common room, and one tenant at half of all.
    for (webhooks, events, most_open) in [(1, 25, 21), (70, 1, 64)] {
        let (folder, hanging) = (tempdir().unwrap(), Receiver::hanging().await);
        let server = Server::start(&mut serve(folder.path())).await;
        let api = &server.api;
        for _ in 0..webhooks {
            let retry = json!({ "delaysSeconds": [] });
            api.add_webhook("acme", json!({ "url": hanging.url, "timeoutSeconds": 30, "retry": retry }))
                .await;
        }
        for number in 0..events {
            api.publish("acme", &number.to_string(), &"x".repeat(1_040_000)).await;
        }
        eventually("all have started or wait", async || {
            api.metric("fanout_backlog").await + api.metric("queue_waiting{lane=\"first\"}").await == 0
                && hanging.ids().len() >= most_open / 2
        })
        .await;
        let open = hanging.ids().len().saturating_sub(api.metric("attempts_failed_total").await);
        assert!(open <= most_open, "{open} requests are open");

        hanging.release();
        eventually("the rest get their turn", async || hanging.ids().len() == webhooks * events).await;
    }
}
