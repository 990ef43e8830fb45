use std::fs::File;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use hookwell_shared::aws::lambda::free_descriptors;
use hookwell_shared::domain::address::{AddressPolicy, parse_net};
use hookwell_shared::egress::Egress;
use hookwell_shared::ports::{Post, Transport};

#[tokio::test]
async fn idle_connections_are_dropped_when_descriptors_run_short() {
    type Peer = std::net::SocketAddr;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let echo_peer = Router::new().fallback(async |ConnectInfo(peer): ConnectInfo<Peer>| peer.to_string());
    tokio::spawn(
        axum::serve(listener, echo_peer.into_make_service_with_connect_info::<Peer>()).into_future(),
    );

    let policy = AddressPolicy { allowed: vec![parse_net("127.0.0.1/32").unwrap()], reserved_port: None };
    let egress = Egress::new(policy);
    let connection_of_next_batch = async || {
        free_descriptors(&egress);
        let (url, timeout) = (url.parse().unwrap(), Duration::from_secs(30));
        egress
            .post(Post {
                url,
                headers: Vec::new(),
                capitalized: false,
                body: "{}".into(),
                tls: None,
                timeout,
                needs_body: false,
            })
            .await
            .unwrap()
            .body
    };
    let first = connection_of_next_batch().await;
    assert_eq!(connection_of_next_batch().await, first);
    let _open: Vec<_> = (0..400).map(|_| File::open("/dev/null").unwrap()).collect();
    assert_ne!(connection_of_next_batch().await, first);
}
