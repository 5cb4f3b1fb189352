//! The order of a custom key whose serialised fields the user has declared.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::KeyOrder;
use super::tuple::{append_field, append_string};
use crate::format::vint;

const MAX_FIELDS: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeclaredKey {
    /// In the order in which the key writes them.
    fields: Vec<Kind>,
    /// The index of each field that is compared, first to last, and whether it descends.
    compared: Vec<(usize, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Kind {
    Integer(usize),
    Unsigned(usize),
    Real(usize),
    VariableInteger,
    Text,
    Bytes,
    /// `DataOutput.writeUTF`.
    Utf,
}

const KINDS: [(&str, Kind); 13] = [
    ("boolean", Kind::Unsigned(1)),
    ("char", Kind::Unsigned(2)),
    ("byte", Kind::Integer(1)),
    ("short", Kind::Integer(2)),
    ("int", Kind::Integer(4)),
    ("long", Kind::Integer(8)),
    ("float", Kind::Real(4)),
    ("double", Kind::Real(8)),
    ("vint", Kind::VariableInteger),
    ("vlong", Kind::VariableInteger),
    ("text", Kind::Text),
    ("bytes", Kind::Bytes),
    ("utf", Kind::Utf),
];

impl DeclaredKey {
    /// Reads a list such as `text, long desc`. A field is its type, then any of `asc`, `desc`,
    /// `ignore`, and a number that gives its place in the comparison.
    pub fn parse(text: &str) -> Result<DeclaredKey, String> {
        let (mut fields, mut ranked) = (Vec::new(), Vec::new());
        for (index, field) in text.to_lowercase().split(',').enumerate() {
            let mut words = field.split_whitespace();
            let name = words.next().unwrap_or_default();
            let Some(&(_, kind)) = KINDS.iter().find(|(known, _)| *known == name) else {
                let names = KINDS.map(|(name, _)| name).join(", ");
                return Err(format!("field {} is not one of {names}", index + 1));
            };
            let (mut rank, mut descends, mut ignored) = (u32::MAX, false, false);
            for word in words {
                match (word, word.parse()) {
                    ("asc" | "desc", _) => descends = word == "desc",
                    ("ignore", _) => ignored = true,
                    (_, Ok(place)) => rank = place,
                    _ => return Err(format!("{word:?} is not asc, desc, ignore or a number")),
                }
            }
            fields.push(kind);
            ranked.extend((!ignored).then_some((rank, index, descends)));
        }
        if fields.len() > MAX_FIELDS {
            return Err(format!("a key may have {MAX_FIELDS} fields at most"));
        }
        ranked.sort_unstable();
        let compared = ranked.into_iter().map(|(_, index, descends)| (index, descends)).collect();
        Ok(DeclaredKey { fields, compared })
    }

    /// A key that is not as declared gets some place in the order, and the reducer's check of
    /// neighbours says whether that is the right one.
    pub(super) fn append_normal_form(&self, key: &[u8], out: &mut Vec<u8>) {
        let mut contents = [(0, 0); MAX_FIELDS];
        let mut at = 0;
        for (kind, content) in self.fields.iter().zip(&mut contents) {
            let found = kind.content(&key[at..]).unwrap_or(0..key.len() - at);
            *content = (at + found.start, at + found.end);
            at += found.end;
        }
        for &(index, descends) in &self.compared {
            let (kind, (from, to)) = (self.fields[index], contents[index]);
            append_field(descends, out, |out| kind.append_normal_form(&key[from..to], out));
        }
    }
}

impl Kind {
    /// Where the field that starts `bytes` lies, without its length.
    fn content(self, bytes: &[u8]) -> Option<Range<usize>> {
        let (len, start) = match self {
            Kind::Integer(len) | Kind::Unsigned(len) | Kind::Real(len) => (len as i64, 0),
            Kind::VariableInteger => (vint::decode(bytes)?.1 as i64, 0),
            Kind::Text => vint::decode(bytes)?,
            Kind::Bytes => (i32::from_be_bytes(*bytes.first_chunk()?).into(), 4),
            Kind::Utf => (u16::from_be_bytes(*bytes.first_chunk()?).into(), 2),
        };
        let end = usize::try_from(len).ok()?.checked_add(start)?;
        (end <= bytes.len()).then_some(start..end)
    }

    /// No form is the start of another, so that the next field's can follow it.
    fn append_normal_form(self, content: &[u8], out: &mut Vec<u8>) {
        match self {
            Kind::Integer(_) => KeyOrder::SignedInteger.append_normal_form(content, out),
            Kind::Unsigned(_) => out.extend_from_slice(content),
            Kind::Real(_) => KeyOrder::Real.append_normal_form(content, out),
            Kind::VariableInteger => KeyOrder::VariableInteger.append_normal_form(content, out),
            Kind::Text | Kind::Bytes => append_string(content, &[0], out),
            // Java's modified UTF-8 orders as its strings do, but for a NUL of two bytes.
            Kind::Utf => append_string(content, &[0xc0, 0x80], out),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use proptest::prelude::*;

    use super::*;

    fn form(declared: &str, key: &[u8]) -> Vec<u8> {
        let mut form = Vec::new();
        DeclaredKey::parse(declared).unwrap().append_normal_form(key, &mut form);
        form
    }

    type Key = (Vec<u8>, i16, String, i64);

    fn keys() -> impl Strategy<Value = Key> {
        let text = prop::collection::vec(prop::sample::select(vec![0, 1, 0xff]), 0..3);
        let letters = prop::collection::vec(prop::sample::select(vec!['\0', 'a', 'é']), 0..3);
        (text, -1..2i16, letters.prop_map(String::from_iter), -200..200i64)
    }

    fn serialize((text, short, string, long): &Key) -> Vec<u8> {
        let mut key = [&[text.len() as u8], &text[..], &short.to_be_bytes()].concat();
        let parts: Vec<_> = string.split('\0').map(str::as_bytes).collect();
        let utf = parts.join(&[0xc0, 0x80][..]);
        key.extend((utf.len() as u16).to_be_bytes().into_iter().chain(utf));
        vint::write(*long, &mut key);
        key
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn keys_order_as_their_fields_do(a in keys(), b in keys()) {
            let declared = "text desc 2, short ignore, UTF 1, vlong";
            let fields = |key: &Key| (key.2.clone(), Reverse(key.0.clone()), key.3);
            let [left, right] = [&a, &b].map(|key| form(declared, &serialize(key)));
            prop_assert_eq!(left.cmp(&right), fields(&a).cmp(&fields(&b)));
        }

        #[test]
        fn any_bytes_have_a_form(key in prop::collection::vec(any::<u8>(), 0..12)) {
            prop_assert!(!form("utf, double, bytes, vint, text, int", &key).is_empty());
        }
    }

    #[test]
    fn a_mistake_is_named() {
        assert!(DeclaredKey::parse("text, string").unwrap_err().starts_with("field 2 is not"));
        assert!(DeclaredKey::parse("int down").unwrap_err().contains("down"));
    }
}
