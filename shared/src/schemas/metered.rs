//! A view of a payload that counts the validator's steps, since `jsonschema` has no limit of its own.
//!
//! To report a failed `oneOf` or `anyOf`, the validator gathers every error of every branch, each with a
//! copy of its value. Under a recursive schema that is exponential, and only the outermost error is shown.
//! So from the first error on, every value reads as `null` and every container ends.

use std::borrow::Cow;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Instant;

use jsonschema::JsonType;
use jsonschema_value::{Array, Json, LazyInstance, Node, NodeIdentity, Object, SerdeJson};
use serde_json::{Map, Number, Value, map};

#[cfg(panic = "abort")]
compile_error!("a check is ended by unwinding, so build with `panic = \"unwind\"`");

/// Enough to return from the branches that were open at the first error.
const STEPS_AFTER_AN_ERROR: u64 = 20_000;

thread_local! {
    static STEPS_LEFT: Cell<u64> = const { Cell::new(0) };
    static DEADLINE: Cell<Option<Instant>> = const { Cell::new(None) };
    static HAS_FAILED: Cell<bool> = const { Cell::new(false) };
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub steps: u64,
    /// For the one cost that steps do not show: a pattern that backtracks.
    pub deadline: Instant,
}

struct OverBudget;

/// `None` if `check` needs more than its budget.
pub fn run<'a, T>(budget: Budget, value: &'a Value, check: impl FnOnce(View<&'a Value>) -> T) -> Option<T> {
    STEPS_LEFT.set(budget.steps);
    DEADLINE.set(Some(budget.deadline));
    HAS_FAILED.set(false);
    match catch_unwind(AssertUnwindSafe(|| check(View(value)))) {
        Ok(outcome) => Some(outcome),
        Err(cause) if cause.is::<OverBudget>() => None,
        Err(cause) => resume_unwind(cause),
    }
}

/// Counts a step, and returns whether the payload may still be read. Unwinding is the only way out of the
/// validator; unlike a panic, this prints nothing.
fn step() -> bool {
    let left = STEPS_LEFT.get().checked_sub(1);
    STEPS_LEFT.set(left.unwrap_or_else(|| resume_unwind(Box::new(OverBudget))));
    !HAS_FAILED.get()
}

/// Hands out text, which a pattern may then be tried on.
fn in_time(text: &str) -> &str {
    if DEADLINE.get() < Some(Instant::now()) {
        resume_unwind(Box::new(OverBudget));
    }
    text
}

pub struct Metered;

/// A value, a container or an iterator over one.
#[derive(Clone)]
pub struct View<T>(T);

impl Json for Metered {
    type Node<'a> = View<&'a Value>;
    type PreparedKey = String;
    type StringBuffer = ();
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(buffer: &mut (), string: &str, f: impl FnOnce(View<&Value>) -> T) -> T {
        SerdeJson::with_string_node(buffer, string, |value| f(View(value)))
    }
}

impl<'a> View<&'a Value> {
    fn read(&self) -> &'a Value {
        if step() { self.0 } else { &Value::Null }
    }
}

impl<'a> Node<'a, Metered> for View<&'a Value> {
    type Object = View<&'a Map<String, Value>>;
    type Array = View<&'a [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        Value::as_object(self.read()).map(View)
    }

    fn as_array(&self) -> Option<Self::Array> {
        Value::as_array(self.read()).map(|items| View(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.read().as_str().map(in_time).map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<&'a Number> {
        Value::as_number(self.read())
    }

    fn as_boolean(&self) -> Option<bool> {
        self.read().as_bool()
    }

    fn is_null(&self) -> bool {
        Value::is_null(self.read())
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.read())
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Borrowed(self.read())
    }

    /// The validator asks for this only to build an error.
    fn lazy_value(&self) -> LazyInstance<'a> {
        let value = self.read();
        HAS_FAILED.set(true);
        STEPS_LEFT.set(STEPS_LEFT.get().min(STEPS_AFTER_AN_ERROR));
        value.into()
    }

    fn identity(&self) -> Option<NodeIdentity> {
        step();
        Node::<SerdeJson>::identity(&self.0)
    }
}

impl<'a> Object<'a, Metered> for View<&'a Map<String, Value>> {
    type Node = View<&'a Value>;
    type MemberName = &'a str;
    type MembersIter = View<map::Iter<'a>>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        step();
        self.0.get(key).map(View)
    }

    fn members(&self) -> Self::MembersIter {
        View(self.0.iter())
    }
}

impl<'a> Iterator for View<map::Iter<'a>> {
    type Item = (&'a str, View<&'a Value>);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().filter(|_| step()).map(|(name, value)| (in_time(name), View(value)))
    }
}

impl<'a> Array<'a, Metered> for View<&'a [Value]> {
    type Node = View<&'a Value>;
    type ElementsIter = View<std::slice::Iter<'a, Value>>;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        View(self.0.iter())
    }
}

impl<'a> Iterator for View<std::slice::Iter<'a, Value>> {
    type Item = View<&'a Value>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().filter(|_| step()).map(View)
    }
}
