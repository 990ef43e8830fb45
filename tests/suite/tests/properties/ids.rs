//! Ids, and the cursors that are made of them.

use hookwell_shared::domain::ids::{
    self, DELIVERY_STRIPES, DeliveryKey, Generation, MAX_SEQ, MAX_WEBHOOK_NUMBER,
};
use hookwell_shared::store::layout;
use hookwell_shared::time::Timestamp;
use proptest::prelude::*;

/// Often at the ends of the range, where ties and overflows are.
fn up_to(most: u64) -> impl Strategy<Value = u64> {
    prop_oneof![0..=2_u64, most - 2..=most, 0..=most]
}

fn generation() -> impl Strategy<Value = Generation> {
    (1..1_u64 << 63).prop_map(Generation)
}

/// 43 bits of milliseconds reach the year 2248.
fn key() -> impl Strategy<Value = DeliveryKey> {
    (up_to((1 << 43) - 1), up_to(2 * MAX_SEQ + 1), up_to(MAX_WEBHOOK_NUMBER.into()), 0..DELIVERY_STRIPES)
        .prop_map(|(time, serial, webhook, stripe)| DeliveryKey {
            stripe,
            created_at: Timestamp(time),
            serial,
            webhook: webhook as u32,
        })
}

/// By RFC 9562's text form.
fn is_version_8_uuid(id: &str) -> bool {
    let groups: Vec<_> = id.split('-').collect();
    groups.iter().map(|group| group.len()).eq([8, 4, 4, 4, 12])
        && groups.concat().chars().all(|c| "0123456789abcdef".contains(c))
        && groups[2].starts_with('8')
        && groups[3].starts_with(['8', '9', 'a', 'b'])
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn a_cursor_leads_back_to_its_delivery(generation in generation(), key in key()) {
        let id = key.id(generation).to_string();
        prop_assert!(is_version_8_uuid(&id));
        prop_assert_eq!(DeliveryKey::from_id(generation, &id), Some(key));
        prop_assert_eq!(DeliveryKey::from_id(generation, &id.to_uppercase()), Some(key));
    }

    #[test]
    fn no_two_cursors_lead_to_one_place(generation in generation(), id in "[0-9a-f]{8}-[0-9a-f]{4}-[48][0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}") {
        let again = DeliveryKey::from_id(generation, &id).map(|key| key.id(generation).to_string());
        prop_assert_eq!(again, is_version_8_uuid(&id).then_some(id));
    }

    #[test]
    fn other_text_is_no_cursor(generation in generation(), text in ".{0,40}") {
        prop_assert_eq!(DeliveryKey::from_id(generation, &text), None);
        prop_assert_eq!(ids::seq_of_event_id(generation, &text), None);
    }

    #[test]
    fn tenants_share_no_ids(one in generation(), other in generation(), key in key()) {
        prop_assume!(one != other);
        prop_assert_ne!(key.id(one), key.id(other));
    }

    #[test]
    fn deliveries_are_stored_in_the_order_of_their_list(generation in generation(), one in key(), other in key()) {
        let stored = |key| layout::delivery(generation, key).sort;
        let listed = |key: DeliveryKey| (key.created_at.0, key.serial);
        prop_assert_eq!(stored(one).cmp(&stored(other)), listed(one).cmp(&listed(other)));
    }

    #[test]
    fn a_stored_delivery_leads_back_to_its_key(generation in generation(), key in key()) {
        prop_assert_eq!(layout::delivery_at(&layout::delivery(generation, key)), Some(key));
        prop_assert_eq!(serde_json::from_str(&serde_json::to_string(&key).unwrap()).ok(), Some(key));
    }

    #[test]
    fn orphans_are_indexed_in_the_order_of_their_list(one in key(), other in key()) {
        let indexed = |key: DeliveryKey| layout::rank_sort(key.rank());
        let listed = |key: DeliveryKey| (key.created_at.0, key.serial, key.webhook);
        prop_assert_eq!(indexed(one).cmp(&indexed(other)), listed(one).cmp(&listed(other)));
    }

    #[test]
    fn erasure_reaches_every_delivery(generation in generation(), like in key(), webhook in 1..=20_u32) {
        let stored = layout::delivery(generation, DeliveryKey { webhook, ..like });
        prop_assert!(layout::partitions_of(generation, 20).any(|(partition, _)| partition == stored.partition));
    }

    #[test]
    fn events_are_stored_in_the_order_of_their_numbers(one in up_to(MAX_SEQ + 1), other in up_to(MAX_SEQ + 1)) {
        prop_assert_eq!(layout::seq_sort(one).cmp(&layout::seq_sort(other)), one.cmp(&other));
    }

    #[test]
    fn a_redelivery_never_takes_the_key_of_a_first_delivery(generation in generation(), like in key(), random in up_to(u64::MAX)) {
        let key = DeliveryKey::extra(like.webhook, like.created_at, random);
        prop_assert!(key.serial > MAX_SEQ);
        prop_assert_eq!(DeliveryKey::from_id(generation, &key.id(generation).to_string()), Some(key));
    }

    #[test]
    fn a_generated_event_id_leads_to_its_event_in_its_tenant_only(
        own in generation(), other in generation(), seq in up_to(MAX_SEQ), random in up_to(u64::MAX),
    ) {
        prop_assume!(own != other);
        let id = ids::event_id(own, seq, random);
        prop_assert!(is_version_8_uuid(&id));
        prop_assert_eq!(ids::seq_of_event_id(own, &id), Some(seq));
        prop_assert_eq!(ids::seq_of_event_id(other, &id), None);
    }

    #[test]
    fn a_time_survives_being_written_out(millis in up_to((1 << 44) - 1)) {
        prop_assert_eq!(Timestamp(millis).to_string().parse(), Ok(Timestamp(millis)));
    }
}
