//! Reading YAML, whose aliases can multiply a small document many thousand times.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

const MAX_EXPANDED_BYTES: usize = 128 << 20;
/// About what a value takes in memory, beside its text.
const VALUE_BYTES: usize = 80;

/// Keys such as the status `200` become text.
pub fn parse(text: &[u8]) -> Result<Value, Box<dyn std::error::Error>> {
    Size(0).deserialize(serde_yaml_ng::Deserializer::from_slice(text))?;
    let mut yaml: serde_yaml_ng::Value = serde_yaml_ng::from_slice(text)?;
    yaml.apply_merge()?;
    Ok(serde_json::to_value(yaml)?)
}

/// Walks a document and keeps nothing but a count.
struct Size(usize);

impl Size {
    fn add<E: de::Error>(&mut self, text_bytes: usize) -> Result<(), E> {
        self.0 += VALUE_BYTES + text_bytes;
        if self.0 > MAX_EXPANDED_BYTES {
            return Err(E::custom("it is too large once its aliases are written out"));
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Size {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! count_scalars {
    ($($visit:ident($($kind:ty)?)),*) => {
        $(fn $visit<E: de::Error>(self $(, _: $kind)?) -> Result<(), E> {
            self.add(0)
        })*
    };
}

impl<'de> Visitor<'de> for &mut Size {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value that JSON has too")
    }

    count_scalars!(
        visit_unit(),
        visit_none(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64)
    );

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.add(0)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<(), A::Error> {
        while fields.next_key_seed(&mut *self)?.is_some() {
            fields.next_value_seed(&mut *self)?;
        }
        self.add(0)
    }
}

#[test]
fn aliases_cannot_fill_the_memory() {
    let with_aliases = |count| format!("a: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a, ".repeat(count));
    assert_eq!(parse(with_aliases(2).as_bytes()).unwrap()["b"].as_array().unwrap().len(), 2);
    assert!(parse(with_aliases(5000).as_bytes()).unwrap_err().to_string().contains("too large"));
}
