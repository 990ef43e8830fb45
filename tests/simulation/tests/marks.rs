//! The product's rare branches, each of which names itself with `mark!`. Some seed has to take every one.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tracing::field::Field;
use tracing::subscriber::{DefaultGuard, set_default};
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::world::World;

/// Counts this thread's marks in the ledger, and puts them and the product's errors in the trace.
pub fn listen(world: &Arc<World>) -> DefaultGuard {
    set_default(tracing_subscriber::registry().with(Listener(world.clone())))
}

struct Listener(Arc<World>);

impl<S: Subscriber> Layer<S> for Listener {
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        metadata.target() == "mark" || *metadata.level() == Level::ERROR
    }

    fn on_event(&self, event: &Event, _: Context<S>) {
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if event.metadata().target() != "mark" {
                self.0.note(format_args!("ERROR {field} {value:?}"));
            } else if field.name() == "message" {
                self.0.note(format_args!("MARK {value:?}"));
                let (name, ledger) = (format!("{value:?}"), &mut *self.0.ledger.lock());
                if name.starts_with("the sweep wakes") {
                    ledger.trouble.add_swept_work(self.0.now());
                }
                *ledger.marks.entry(name).or_default() += 1;
            }
        });
    }
}

/// The names of all marks in the code that runs on AWS.
pub fn in_source() -> BTreeSet<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (mut paths, mut names) = (vec![root.join("shared"), root.join("functions")], BTreeSet::new());
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            names.extend(in_code(&std::fs::read_to_string(path).unwrap()));
        }
    }
    names
}

fn in_code(code: &str) -> Vec<String> {
    let code: String = code.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let name = |call: &str| Some(call.trim_start().strip_prefix('"')?.split_once('"')?.0.to_owned());
    code.split("mark!(").skip(1).filter_map(name).collect()
}

#[test]
fn a_mark_is_counted_under_its_name_in_the_source() {
    use crate::{dice::Dice, faults::Plan, shape::Shape, shape::Size};
    let dice = Dice::new(0);
    let shape = Shape::draw(&dice, Size::Small);
    let world = World::new(dice, shape, Plan::default(), false);
    let _log = listen(&world);
    tracing::trace!(target: "mark", "a rare branch");
    tracing::error!("no mark");
    let named = in_code("// mark!(\"a comment\")\nmark!(\n    \"a rare branch\"\n);");
    assert_eq!(world.ledger.lock().marks.keys().cloned().collect::<Vec<_>>(), named);
    assert_eq!(named.len(), 1);
}
