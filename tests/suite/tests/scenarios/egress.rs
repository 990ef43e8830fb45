//! The address guard. Every URL here leads to a listener of the scenario's own.

use std::net::Ipv6Addr;

use tokio::net::TcpSocket;

use crate::prelude::*;

const LOOPBACK: [&str; 6] =
    ["127.0.0.1", "[::ffff:127.0.0.1]", "2130706433", "0x7f.1", "localhost", "LOCALHOST"];

async fn loopback_is_refused_by_default_however_it_is_spelled(w: &mut World) {
    w.restart(|settings| settings.address_policy = Default::default());
    for host in LOOPBACK {
        for scheme in ["http", "https"] {
            let url = format!("{scheme}://{host}:{}/h", w.receiver.port);
            w.api.post("webhooks", json!({ "url": url })).await.refused(400, "url");
        }
    }
    assert_eq!((w.api.list("webhooks").await.len(), w.receiver.connections()), (0, 0));
}

async fn the_guard_judges_every_send_again(w: &mut World) {
    for (n, host) in LOOPBACK.iter().enumerate() {
        let url = format!("https://{host}:{}/h", w.receiver.port);
        w.hook(&format!("h{n}"), merged(no_retries(), json!({ "url": url }))).await;
    }
    w.restart(|settings| settings.address_policy = Default::default());
    w.api.publish_one().await;
    for n in 0..LOOPBACK.len() {
        w.api.post(&format!("webhooks/h{n}/test"), json!({})).await.is(202);
    }
    w.drain().await;

    assert_eq!(w.receiver.connections(), 0);
    let deliveries = w.api.list("deliveries?status=failed").await;
    assert_eq!(deliveries.len(), 2 * LOOPBACK.len());
    for delivery in deliveries {
        assert_eq!(
            w.api.delivery(&delivery["id"]).await["attemptLog"][0]["errorCode"],
            "address_not_allowed"
        );
    }
}

async fn a_name_is_judged_by_the_addresses_behind_it(w: &mut World) {
    // With only ::1 open the name passes, and the resolver has to drop 127.0.0.1.
    // Where the name also leads to ::1, the port there is ours, and shut.
    let ipv6 = TcpSocket::new_v6().ok();
    ipv6.as_ref().map(|socket| socket.bind((Ipv6Addr::LOCALHOST, w.receiver.port).into()));
    w.restart(|settings| settings.address_policy.allowed = vec!["::1/128".parse().unwrap()]);
    let url = format!("http://localhost:{}/h", w.receiver.port);
    w.hook("h", merged(no_retries(), json!({ "url": url }))).await;
    w.api.publish_one().await;
    w.drain().await;
    assert_eq!(w.api.only_delivery("h").await["status"], "failed");
    assert_eq!(w.receiver.connections(), 0);
}

async fn the_reserved_port_stays_shut_inside_an_allowed_range(w: &mut World) {
    let port = w.receiver.port;
    w.hook("h", no_retries()).await;
    w.restart(|settings| settings.address_policy.reserved_port = Some(port));
    w.api.post("webhooks", json!({ "url": w.receiver.url("/h") })).await.refused(400, "url");
    w.api.publish_one().await;
    w.drain().await;
    assert_eq!(w.api.only_delivery("h").await["attemptLog"][0]["errorCode"], "address_not_allowed");
    assert_eq!(w.receiver.connections(), 0);
}

on_both_back_ends!(
    loopback_is_refused_by_default_however_it_is_spelled,
    the_guard_judges_every_send_again,
    a_name_is_judged_by_the_addresses_behind_it,
    the_reserved_port_stays_shut_inside_an_allowed_range,
);
