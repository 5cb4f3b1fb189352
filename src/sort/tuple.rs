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
        let (payload, start) = (class.take(&mut key).unwrap_or_default(), out.len());
        match KeyOrder::natural(class) {
            Ok(KeyOrder::Bytes) if class.fixed_len().is_none() => {
                for piece in payload.split_inclusive(|&byte| byte == 0) {
                    out.extend_from_slice(piece);
                    if piece.ends_with(&[0]) {
                        out.push(0xff);
                    }
                }
                out.extend_from_slice(&[0, 0]);
            }
            order => order.unwrap_or(KeyOrder::Bytes).append_normal_form(payload, out),
        }
        if *descending {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }
}
