//! Key orders as data.
//!
//! An order *normalises* a key: it gives bytes whose plain unsigned order is the order of the
//! keys. So every order is total, and the sorter and the merger compare nothing but bytes.

use serde::{Deserialize, Serialize};

use super::{DeclaredKey, KeyFields, TupleField, tuple};
use crate::conf::Conf;
use crate::format::typed_bytes::ordered_bits;
use crate::format::{WritableType, vint};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeyOrder {
    /// Unsigned bytes: a key is its own normal form.
    Bytes,
    /// A big-endian two's complement integer of a fixed width.
    SignedInteger,
    /// As `SignedInteger`, largest first.
    DescendingInteger,
    /// A vint or a vlong, by value.
    VariableInteger,
    /// A float or a double: -0.0 before 0.0, and NaN last.
    Real,
    /// KeyFieldBasedComparator.
    Fields(KeyFields),
    /// Serialised Writables, by each in turn. Any that follow those listed do not count.
    Tuple(Vec<TupleField>),
    /// A Java class, by the fields that its user has declared.
    Declared(DeclaredKey),
}

impl KeyOrder {
    /// The order of the class's own `compareTo`, or why we do not know it.
    pub fn natural(key: &WritableType) -> Result<KeyOrder, String> {
        use WritableType::{Byte, Double, Float, Int, Long, Other, Short, VInt, VLong};
        Ok(match key {
            Byte | Short | Int | Long => KeyOrder::SignedInteger,
            VInt | VLong => KeyOrder::VariableInteger,
            Float | Double => KeyOrder::Real,
            Other(class) => return Err(format!("only Java knows the order of {class}")),
            _ => KeyOrder::Bytes,
        })
    }

    /// The order of a job that names this comparator, or why we cannot give it.
    pub fn for_job(
        comparator: Option<&str>,
        key: &WritableType,
        conf: &Conf,
    ) -> Result<KeyOrder, String> {
        let Some(class) = comparator else { return KeyOrder::natural(key) };
        match (class.strip_prefix("org.apache.hadoop.").unwrap_or_default(), key) {
            (
                "mapred.lib.KeyFieldBasedComparator"
                | "mapreduce.lib.partition.KeyFieldBasedComparator",
                WritableType::Text,
            ) => {
                let fields =
                    KeyFields::from_conf("mapreduce.partition.keycomparator.options", conf);
                Ok(fields?.map_or(KeyOrder::Bytes, KeyOrder::Fields))
            }
            ("io.LongWritable$DecreasingComparator", WritableType::Long) => {
                Ok(KeyOrder::DescendingInteger)
            }
            _ if class.strip_suffix("$Comparator") == Some(key.class_name()) => {
                KeyOrder::natural(key)
            }
            _ => Err(format!("the comparator {class} is not built in for keys of {key}")),
        }
    }

    /// The normal form of `key`: the key itself, or else bytes that replace those in `scratch`.
    #[inline]
    pub fn normalize<'a>(&self, key: &'a [u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
        if self.is_bytes() {
            return key;
        }
        scratch.clear();
        self.append_normal_form(key, scratch);
        scratch
    }

    pub fn normal_forms(&self, keys: &[Vec<u8>]) -> Vec<Vec<u8>> {
        keys.iter().map(|key| self.normalize(key, &mut Vec::new()).to_vec()).collect()
    }

    #[inline]
    pub fn is_bytes(&self) -> bool {
        matches!(self, KeyOrder::Bytes)
    }

    /// Appends the normal form of `key`.
    pub fn append_normal_form(&self, key: &[u8], out: &mut Vec<u8>) {
        match self {
            KeyOrder::Bytes => out.extend_from_slice(key),
            KeyOrder::SignedInteger => push_integer(key, 0, out),
            KeyOrder::DescendingInteger => push_integer(key, 0xff, out),
            KeyOrder::VariableInteger => {
                push_integer(
                    &vint::decode(key).map_or(0, |(value, _)| value).to_be_bytes(),
                    0,
                    out,
                );
            }
            KeyOrder::Real => {
                let value = match key.try_into() {
                    Ok(double) => f64::from_be_bytes(double),
                    Err(_) => f32::from_be_bytes(key.try_into().unwrap_or_default()).into(),
                };
                out.extend_from_slice(&ordered_bits(value).to_be_bytes());
            }
            KeyOrder::Fields(fields) => fields.append_normal_form(key, out),
            KeyOrder::Tuple(fields) => tuple::append_normal_form(fields, key, out),
            KeyOrder::Declared(declared) => declared.append_normal_form(key, out),
        }
    }
}

/// Appends a big-endian integer with its sign bit flipped, and the bits of `invert` in every byte.
#[inline]
fn push_integer(bytes: &[u8], invert: u8, out: &mut Vec<u8>) {
    if let Some((sign, rest)) = bytes.split_first() {
        out.push(sign ^ 0x80 ^ invert);
        out.extend(rest.iter().map(|byte| byte ^ invert));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ascends(order: &KeyOrder, keys: impl IntoIterator<Item = Vec<u8>>) -> bool {
        let forms = keys.into_iter().map(|key| order.normalize(&key, &mut Vec::new()).to_vec());
        forms.is_sorted_by(|a, b| a < b)
    }

    #[test]
    fn numbers_ascend_by_value() {
        let integers = [i64::MIN, -257, -113, -1, 0, 127, 128, 256, i64::MAX];
        let fixed = integers.map(|value| value.to_be_bytes().to_vec());
        let variable = integers.map(|value| {
            let mut bytes = Vec::new();
            vint::write(value, &mut bytes);
            bytes
        });
        assert!(ascends(&KeyOrder::SignedInteger, fixed.clone()));
        assert!(ascends(&KeyOrder::DescendingInteger, fixed.into_iter().rev()));
        assert!(ascends(&KeyOrder::VariableInteger, variable));

        let reals = [f32::NEG_INFINITY, -1.5, -0.0, 0.0, 1e-40, 2.0, f32::INFINITY, -f32::NAN];
        assert!(ascends(&KeyOrder::Real, reals.map(|real| real.to_be_bytes().to_vec())));
        assert!(ascends(&KeyOrder::Real, reals.map(|real| f64::from(real).to_be_bytes().to_vec())));
    }
}
