//! The real handlers on a faulty model of AWS, in virtual time. One seed decides a whole run.
//!
//! Start at `run.rs`. The `actors` use Hookwell, which runs in the `cloud`. They write what they see in the
//! `ledger`, and the `checks` judge that.
//!
//! `SIM_SEEDS` is a seed, like `7`, or a range, like `0..10000`. `SIM_SIZE`, like `hundreds`, keeps only the
//! seeds of that size.

mod actors;
mod checks;
mod cloud;
mod dice;
mod faults;
mod findings;
mod ledger;
mod marks;
mod run;
mod shape;
mod share;
mod spans;
mod template;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;

use run::run;
use shape::Size;

const DEFAULT_SEEDS: Range<u64> = 0..200;

fn chosen_seeds() -> Vec<u64> {
    let number = |text: &str| text.trim().parse::<u64>().expect("SIM_SEEDS is like 7 or 0..10000");
    let range = std::env::var("SIM_SEEDS").map_or(DEFAULT_SEEDS, |text| match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&text)..number(&text) + 1,
    });
    let size = std::env::var("SIM_SIZE").ok();
    let is_chosen = |seed: &u64| {
        size.as_ref().is_none_or(|size| size.trim().eq_ignore_ascii_case(&format!("{:?}", Size::of(*seed))))
    };
    let seeds: Vec<_> = range.filter(is_chosen).collect();
    assert!(
        !seeds.is_empty(),
        "no seed is in SIM_SEEDS and of SIM_SIZE: small, dozens, hundreds or thousands"
    );
    seeds
}

fn save_trace(seed: u64) -> String {
    let path = format!("{}/simulation-{seed}.log", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, run(seed, true).trace).unwrap();
    path
}

fn add_counts<K: Ord>(total: &mut BTreeMap<K, usize>, counts: BTreeMap<K, usize>) {
    counts.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
}

#[test]
fn invariants_hold() {
    let seeds = chosen_seeds();
    let (mut struck, mut tally, mut failures) =
        (BTreeMap::new(), BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    let mut marks: BTreeMap<_, _> = marks::in_source().into_iter().map(|mark| (mark, 0)).collect();
    for &seed in &seeds {
        let outcome =
            std::panic::catch_unwind(|| run(seed, false)).unwrap_or_else(|_| panic!("seed {seed} panicked"));
        add_counts(&mut struck, outcome.faults);
        add_counts(&mut marks, outcome.marks);
        add_counts(&mut tally, outcome.tally);
        let mut is_news = false;
        for (kind, detail) in outcome.findings.0 {
            println!("seed {seed}: {kind}: {detail}");
            failures.entry(kind).or_default().push(seed);
            is_news |= failures[kind].len() == 1;
        }
        if is_news {
            println!("  trace: {}", save_trace(seed));
        }
    }
    println!("{} seeds\n{tally:?}\n{struck:?}\n{marks:#?}", seeds.len());
    failures.iter().for_each(|(kind, seeds)| println!("{kind}: {} seeds, first {}", seeds.len(), seeds[0]));
    assert!(failures.is_empty(), "seeds failed");

    if seeds.iter().copied().eq(DEFAULT_SEEDS) {
        let faults = faults::WEIGHTS.map(|(fault, _)| fault).into_iter();
        for fault in faults.chain(faults::EPISODES.map(|(fault, _)| fault)) {
            assert!(struck.contains_key(&fault), "no seed had a {fault:?}");
        }
        assert!(!marks.is_empty(), "the source has no mark");
        marks.retain(|_, count| *count == 0);
        assert!(marks.is_empty(), "no seed reached {:?}", marks.keys());
        assert!(tally.values().all(|count| *count > 0), "the seeds are too tame: {tally:?}");
    }
}

#[test]
fn a_seed_gives_one_trace() {
    let traces = || (0..6).map(|seed| run(seed, true).trace).collect::<Vec<_>>();
    let (first, again) = (traces(), traces());
    assert!(first == again, "a seed gave two traces");
    assert!(first.windows(2).all(|pair| pair[0] != pair[1]), "two seeds gave one trace");
}
