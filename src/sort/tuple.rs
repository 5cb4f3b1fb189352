//! Keys that are several Writables, serialised one after another.

use serde::{Deserialize, Serialize};

use super::KeyOrder;
use crate::format::WritableType;

/// One of a tuple's Writables, which sorts in its natural order or the reverse.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TupleField {
    pub class: WritableType,
    pub descending: bool,
}

/// No field's form is the start of another's, so a tuple's fields are compared in turn.
pub(super) fn append_normal_form(fields: &[TupleField], mut key: &[u8], out: &mut Vec<u8>) {
    for TupleField { class, descending } in fields {
        let payload = class.take(&mut key).unwrap_or_default();
        append_field(*descending, out, |out| match KeyOrder::natural(class) {
            Ok(KeyOrder::Bytes) if class.fixed_len().is_none() => append_string(payload, &[0], out),
            order => order.unwrap_or(KeyOrder::Bytes).append_normal_form(payload, out),
        });
    }
}

/// Lets `append` write a field's ascending form, and reverses its order if it is `descending`.
#[inline]
pub(super) fn append_field(descending: bool, out: &mut Vec<u8>, append: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    append(out);
    if descending {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

/// The form of a string of any length, in which `nul` spells the least character.
#[inline]
pub(super) fn append_string(mut string: &[u8], nul: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr::memchr(nul[0], string) {
        out.extend_from_slice(&string[..at]);
        out.extend_from_slice(&[0, 1]);
        string = string.get(at + nul.len()..).unwrap_or_default();
    }
    out.extend_from_slice(string);
    out.extend_from_slice(&[0, 0]);
}
