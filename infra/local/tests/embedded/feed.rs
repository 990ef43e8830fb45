use std::time::Duration;

use hookwell_shared::domain::ids::Generation;
use hookwell_shared::ports::{Clock, Condition, Item, Lane, Queue, Table, Write};
use hookwell_shared::store::layout;

use crate::queue::message;
use crate::{Rig, START, item};

fn announced(sort: &str) -> Item {
    Item { announce: true, ..item(sort, 1) }
}

fn drain(rig: &Rig) -> Vec<Item> {
    let batches =
        std::iter::repeat_with(|| rig.store.feed.take().unwrap()).take_while(|batch| !batch.is_empty());
    let finish = |(receipt, item)| {
        rig.store.feed.finish(receipt, true);
        item
    };
    batches.flatten().map(finish).collect()
}

#[tokio::test]
async fn a_backlog_too_large_for_memory_comes_whole_and_in_order() {
    let rig = Rig::new();
    let large = |number| Item { body: vec![number; 300_000].into(), ..announced(&format!("{number}")) };
    let items: Vec<_> = (0..12).map(large).collect();
    for item in &items {
        rig.put(item.clone()).await;
    }
    assert!(drain(&rig) == items);
    assert_eq!(rig.restart().store.feed.next_due(), None);
}

#[tokio::test]
async fn tenants_take_turns_in_memory_and_from_the_file() {
    for restarts in [false, true] {
        let mut rig = Rig::new();
        let event = |tenant, seq| Item {
            key: layout::slot(Generation(tenant), seq),
            body: vec![0; 20_000].into(),
            ..announced("")
        };
        let flood = (1..=300).map(|seq| event(1, seq));
        let events: Vec<_> = flood.chain([event(2, 1), event(1, 301), event(3, 1), event(2, 2)]).collect();
        for events in events.chunks(20) {
            let writes = events.iter().map(|event| Write::Put(event.clone(), Condition::Absent));
            assert!(rig.store.table.write(writes.collect()).await.unwrap());
        }
        if restarts {
            rig = rig.restart();
        }
        let fanned_out = drain(&rig);
        let of = |items: &[Item], tenant| -> Vec<_> {
            items
                .iter()
                .filter(|it| layout::log_owner(&it.key) == Some(Generation(tenant)))
                .cloned()
                .collect()
        };
        for tenant in 1..=3 {
            assert!(of(&fanned_out, tenant) == of(&events, tenant), "each comes once, in order");
        }
        assert_eq!([2, 3].map(|tenant| of(&fanned_out[..40], tenant).len()), [2, 1]);
    }
}

#[tokio::test]
async fn an_item_outlives_a_crash_and_its_own_removal() {
    let rig = Rig::new();
    let brief = Item { remove_after: Some(START), ..announced("a") };
    rig.put(brief.clone()).await;
    rig.put(Item { version: 2, ..brief.clone() }).await;
    assert_eq!(rig.store.sweep().await.unwrap(), 1);
    let _taken_and_never_finished = rig.store.feed.take().unwrap();
    assert_eq!(drain(&rig.after_a_crash()), [brief]);
}

#[tokio::test]
async fn a_failing_item_comes_again_alone_for_ever() {
    let rig = Rig::new();
    let feed = &rig.store.feed;
    rig.put(announced("bad")).await;
    rig.put(announced("good")).await;
    for (receipt, _) in feed.take().unwrap() {
        feed.finish(receipt, false);
    }
    let mut good = 0;
    for _ in 0..100 {
        let due = feed.next_due().unwrap();
        assert!(due.since(rig.clock.now()) <= Duration::from_secs(300));
        rig.clock.set(due);
        let [(receipt, item)] = feed.take().unwrap().try_into().unwrap();
        good += usize::from(item.key.sort == "good");
        feed.finish(receipt, item.key.sort == "good");
    }
    assert_eq!((good, feed.unfinished()), (1, 1));
    assert!(feed.take().unwrap().is_empty(), "it did not wait");
}

#[tokio::test]
async fn a_crash_keeps_either_the_item_or_the_message_that_it_sent() {
    let rig = Rig::new();
    rig.put(announced("a")).await;
    let (receipt, _) = rig.store.feed.take().unwrap().remove(0);
    rig.store.queue.send(vec![message("group", 0, "from a")]).await.unwrap();
    rig.store.feed.finish(receipt, true);
    for _ in 0..10_000 {
        let found = rig.after_a_crash();
        if drain(&found).is_empty() {
            return assert_eq!(found.store.queue.take(Lane::First).unwrap().unwrap().1.body, "from a");
        }
    }
    panic!("the acknowledgement was never saved");
}
