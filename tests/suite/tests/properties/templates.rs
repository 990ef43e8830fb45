//! Templates, which are put together here from parts whose meaning is known.

use hookwell_shared::domain::profile::Profile;
use hookwell_shared::domain::profile::template::{self, Facts, Piece, Place};
use hookwell_shared::time::Timestamp;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Map, Value, json};

const OF_EVENT: [&str; 6] = ["event", "eventId", "seq", "tenant", "createdAt", "createdUnix"];
const OF_ATTEMPT: [&str; 5] = ["deliveryId", "webhookId", "attempt", "timestamp", "timestampMs"];
/// It must be neither escaped twice nor filled in itself.
const EVENT_ID: &str = r#"a"b\c {event} {data}"#;
const DATA: &str = r#"{"z":1, "a":2.50, "t":"\u00e9 {seq}"}"#;

const FACTS: Facts = Facts {
    tenant: "acme",
    event: "order.paid",
    event_id: EVENT_ID,
    seq: 42,
    created_at: Timestamp(1_700_000_000_999),
    data: DATA.as_bytes(),
    delivery_id: "d-1",
    webhook_id: "w-1",
    attempt: 3,
    now: Timestamp(1_800_000_000_500),
};

fn value_of(placeholder: &str) -> Value {
    let values = json!({
        "event": "order.paid", "eventId": EVENT_ID, "seq": 42, "tenant": "acme",
        "createdAt": "2023-11-14T22:13:20.999Z", "createdUnix": 1_700_000_000,
        "deliveryId": "d-1", "webhookId": "w-1", "attempt": 3,
        "timestamp": 1_800_000_000, "timestampMs": 1_800_000_000_500_u64,
    });
    values[placeholder].clone()
}

/// A template, and the text that it stands for. The `=` keeps it from being one placeholder alone.
fn text(placeholders: Vec<&'static str>) -> impl Strategy<Value = (String, String)> {
    let plain = prop_oneof!["[^{}]{0,4}", "\\{\\}|\\{ a\\}|\\{-|-\\}"].prop_map(|text| (text.clone(), text));
    let filled = select(placeholders).prop_map(|name| {
        let value = value_of(name);
        (format!("{{{name}}}"), value.as_str().map_or(value.to_string(), str::to_owned))
    });
    vec(prop_oneof![plain, filled], 0..5).prop_map(|parts| {
        let (template, text): (String, String) = parts.into_iter().unzip();
        (template + "=", text + "=")
    })
}

/// A body template, and the JSON that it stands for.
fn body() -> impl Strategy<Value = (Value, Value)> {
    let leaf = prop_oneof![
        select(vec![json!(null), json!(true), json!(-7), json!(0.5)])
            .prop_map(|value| (value.clone(), value)),
        select(OF_EVENT.to_vec()).prop_map(|name| (format!("{{{name}}}").into(), value_of(name))),
        Just((json!("{data}"), serde_json::from_str(DATA).unwrap())),
        text(OF_EVENT.to_vec()).prop_map(|(template, text)| (template.into(), text.into())),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        let array = vec(inner.clone(), 0..4).prop_map(|items| {
            let (template, filled): (Vec<_>, Vec<_>) = items.into_iter().unzip();
            (template.into(), filled.into())
        });
        let object = vec(("\\{seq\\}|.{0,3}", inner), 0..4).prop_map(|fields| {
            let pair = |(name, (template, filled)): (String, _)| ((name.clone(), template), (name, filled));
            let (template, filled): (Map<_, _>, Map<_, _>) = fields.into_iter().map(pair).unzip();
            (template.into(), filled.into())
        });
        prop_oneof![array, object]
    })
}

fn fill(facts: &Facts, template: &Value) -> String {
    let template = serde_json::from_value(template.clone()).unwrap();
    let body = Profile::built_in("standard").unwrap().body_with(Some(&template), None, facts);
    String::from_utf8(body.unwrap().bytes).unwrap()
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn cutting_a_template_up_loses_nothing(template in "[{}a_ é]{0,12}") {
        let joined = template::pieces(&template).map(|piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Placeholder(name) => format!("{{{name}}}"),
        });
        prop_assert_eq!(&joined.collect::<String>(), &template);
        prop_assert_eq!(template::count(&template, "a"), template.matches("{a}").count());
    }

    #[test]
    fn each_placeholder_is_filled_once((template, expected) in text([&OF_EVENT[..], &OF_ATTEMPT].concat())) {
        prop_assert_eq!(template::check(&template, Place::Header), Ok(()));
        prop_assert_eq!(FACTS.fill_text(&template, ""), expected);
    }

    #[test]
    fn a_body_keeps_its_types_and_order((template, expected) in body()) {
        let filled: Value = serde_json::from_str(&fill(&FACTS, &template)).unwrap();
        prop_assert_eq!(filled.to_string(), expected.to_string());
    }

    #[test]
    fn a_payload_goes_in_byte_for_byte((other, _) in body(), data in r#"\[ ?[1-9][0-9]{0,24}\.50 ?,\n?"[é🦀{}]*\\u00[0-9a-f]{2}"\]"#) {
        let facts = Facts { data: data.as_bytes(), ..FACTS };
        let (filled, end) = (fill(&facts, &json!([other, "{data}"])), format!(",{data}]"));
        prop_assert!(filled.ends_with(&end));
        prop_assert_eq!(&fill(&facts, &json!("{data}")), &data);
    }

    #[test]
    fn a_body_holds_nothing_that_differs_between_attempts(
        (template, _) in text(OF_EVENT.to_vec()),
        refused in select([&OF_ATTEMPT[..], &["signature", "body", "Event", "typo"]].concat()),
    ) {
        prop_assert_eq!(template::check(&template, Place::Body), Ok(()));
        let problem = template::check(&format!("{template}{{{refused}}}"), Place::Body).unwrap_err();
        let named = format!("{{{refused}}}");
        prop_assert!(problem.starts_with(&named));
    }

    #[test]
    fn message_ids_are_distinct_and_safe_to_sign(one in "[a._ ]{1,3}", other in "[a._ ]{1,3}") {
        let [id, other_id] = [&one, &other].map(|event_id| Facts { event_id, ..FACTS }.fill_text("{messageId}", ""));
        let is_safe = |id: &str| id.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-".contains(&c));
        prop_assert!(is_safe(&id));
        prop_assert_eq!(id == one, is_safe(&one));
        prop_assert_eq!(id == other_id, one == other);
    }
}
