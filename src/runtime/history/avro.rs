//! The part of Avro's binary encoding that history files use. A record is its fields in order.

/// Builds one datum.
#[derive(Default)]
pub(super) struct Datum(pub Vec<u8>);

impl Datum {
    /// An `int`, a `long`, an enum's symbol, a union's branch or an array's length.
    pub fn number(&mut self, value: i64) -> &mut Self {
        prost::encoding::encode_varint(((value << 1) ^ (value >> 63)) as u64, &mut self.0);
        self
    }

    pub fn boolean(&mut self, value: bool) -> &mut Self {
        self.0.push(value.into());
        self
    }

    pub fn string(&mut self, text: impl ToString) -> &mut Self {
        let text = text.to_string();
        self.number(text.len() as i64).0.extend_from_slice(text.as_bytes());
        self
    }

    /// An array or a map, as one block.
    pub fn array<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) -> &mut Self {
        if !items.is_empty() {
            self.number(items.len() as i64);
            items.iter().for_each(|item| write(self, item));
        }
        self.number(0)
    }
}
