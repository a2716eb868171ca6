//! The keys of users' JSON objects. Unknown keys are ignored, since other programs' files have their
//! own. But a key that looks like a misspelling of one of ours is refused.

use std::fmt;
use std::marker::PhantomData;

use indexmap::IndexMap;
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::text;

/// The keys of `object` that are no field of the struct `T`. One that is nearly a field which the
/// object lacks is refused.
pub fn unread<T: DeserializeOwned>(object: &Value) -> Result<Vec<String>> {
    let mut fields: &[&str] = &[];
    let _ = T::deserialize(Fields(&mut fields));
    let keys = object.as_object().into_iter().flat_map(|map| map.keys());
    let unread: Vec<String> = keys
        .filter(|key| !fields.contains(&key.as_str()))
        .cloned()
        .collect();
    for key in &unread {
        let mut absent = fields.iter().filter(|field| object.get(**field).is_none());
        if let Some(meant) = absent.find(|field| is_misspelling(key, field)) {
            return Err(Error::bad_input(format!(
                "unknown key {}: is it `{meant}`? If not, give it a name less like that",
                text::quote(key)
            )));
        }
    }
    Ok(unread)
}

/// The same for each item of the list under `key`.
pub fn check_items<T: DeserializeOwned>(object: &Value, key: &str) -> Result<()> {
    let mut items = object[key].as_array().into_iter().flatten().enumerate();
    items.try_for_each(|(at, item)| {
        let checked = unread::<T>(item).map(drop);
        checked.map_err(|error| error.context(format!("{key}[{at}]")))
    })
}

/// For `deserialize_with`: a map that refuses a key given twice, where JSON readers keep the last.
pub fn unique<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
    from: D,
) -> std::result::Result<IndexMap<String, V>, D::Error> {
    from.deserialize_map(Unique(PhantomData))
}

fn is_misspelling(key: &str, field: &str) -> bool {
    // People mark a key as a comment, or as their own, with such a start.
    if key.starts_with(['_', '$', '/', '#']) || key.starts_with("x-") {
        return false;
    }
    let (key, field) = (text::squash(text::prefix(key, 100)), text::squash(field));
    let edits = strsim::damerau_levenshtein(&key, &field);
    // `tflops` is another word than `flops`, and `lfops` is not.
    let is_another_word = key.len() > field.len() && key.ends_with(&field);
    let is_cut_short =
        key.len() >= 8 && key.len() * 4 >= field.len() * 3 && field.starts_with(&key);
    let is_same_but_for_case = edits == 0;
    is_same_but_for_case
        || is_cut_short
        || (!is_another_word && field.len() > 3 && edits <= 1 + usize::from(field.len() > 8))
}

struct Unique<V>(PhantomData<V>);

impl<'de, V: Deserialize<'de>> Visitor<'de> for Unique<V> {
    type Value = IndexMap<String, V>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut entries: A,
    ) -> std::result::Result<Self::Value, A::Error> {
        let mut map = IndexMap::new();
        while let Some((key, value)) = entries.next_entry::<String, V>()? {
            let shown = text::quote(&key);
            if map.insert(key, value).is_some() {
                return Err(de::Error::custom(format!("{shown} is given twice")));
            }
        }
        Ok(map)
    }
}

/// Reads nothing, and keeps the names of the fields that a struct asks it for.
struct Fields<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for Fields<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> std::result::Result<V::Value, Self::Error> {
        Err(de::Error::custom("there is nothing to read"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> std::result::Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
