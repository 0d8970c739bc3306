//! Takes one level of JSON apart, and holds no more of its parts than a result could show.

use std::fmt;

use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::paging::Members;

/// The first `most` items of a list, and how many it has in all.
pub fn first_rows(json: &str, most: usize) -> Option<(Vec<&str>, usize)> {
    let mut input = serde_json::Deserializer::from_str(json);
    input.deserialize_seq(FirstRows(most)).ok()
}

/// The members of an object that has no more than `most`.
pub fn members(json: &str, most: usize) -> Option<Members<'_>> {
    let mut input = serde_json::Deserializer::from_str(json);
    // Refusing a string would copy all of it into the error.
    let is_object = json.starts_with('{');
    is_object.then(|| input.deserialize_map(FewMembers(most)).ok())?
}

struct FirstRows(usize);

impl<'a> Visitor<'a> for FirstRows {
    type Value = (Vec<&'a str>, usize);

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (mut rows, mut total) = (Vec::new(), 0);
        while let Some(row) = items.next_element::<&RawValue>()? {
            if total < self.0 {
                rows.push(row.get());
            }
            total += 1;
        }
        Ok((rows, total))
    }
}

struct FewMembers(usize);

impl<'a> Visitor<'a> for FewMembers {
    type Value = Members<'a>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut members = Members::new();
        while let Some((key, value)) = entries.next_entry::<String, &RawValue>()? {
            members.insert(key, value.get().into());
            if members.len() > self.0 {
                return Err(A::Error::custom("too many members"));
            }
        }
        Ok(members)
    }
}
