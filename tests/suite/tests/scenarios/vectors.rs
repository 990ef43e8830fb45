//! The test vectors that the SDKs share, rendered through the server's signing path.

use hookwell_shared::domain::profile::{Facts, Profile};
use hookwell_shared::time::Timestamp;

use crate::prelude::*;

#[test]
fn the_server_produces_every_vector() {
    let vectors: Value = serde_json::from_str(include_str!("../../../../sdk/vectors.json")).unwrap();
    let (event, attempt, deliveries) =
        (&vectors["event"], &vectors["attempt"], array(&vectors["deliveries"]));
    for profile in Profile::all_built_in() {
        let signs_alike = |vector: &Value| {
            let other = Profile::built_in(text(&vector["profile"])).unwrap();
            (&other.headers, &other.signature) == (&profile.headers, &profile.signature)
        };
        assert!(deliveries.iter().any(signs_alike), "no vector signs as {} does", profile.name);
    }
    for vector in deliveries {
        let facts = Facts {
            tenant: text(&event["tenant"]),
            event: text(&event["event"]),
            event_id: text(&event["eventId"]),
            seq: event["seq"].as_u64().unwrap(),
            created_at: Timestamp(millis_of(&event["createdAt"])),
            data: text(&vector["data"]).as_bytes(),
            delivery_id: text(&attempt["deliveryId"]),
            webhook_id: text(&attempt["webhookId"]),
            attempt: attempt["attempt"].as_u64().unwrap() as usize,
            now: Timestamp(attempt["timestamp"].as_u64().unwrap() * SECOND),
        };
        let secrets: Vec<_> = array(&vector["signWith"]).iter().map(text).collect();
        let rendered = Profile::built_in(text(&vector["profile"])).unwrap().render(&facts, &secrets).unwrap();
        assert_eq!(String::from_utf8(rendered.body).unwrap(), vector["body"], "{}", vector["name"]);
        for (name, value) in vector["headers"].as_object().unwrap() {
            let sent = rendered.headers.iter().find(|(sent, _)| sent.eq_ignore_ascii_case(name));
            assert_eq!(sent.map(|(_, sent)| sent.as_str()), value.as_str(), "{name} of {}", vector["name"]);
        }
    }
}
