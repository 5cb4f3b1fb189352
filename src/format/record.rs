//! Records in memory: borrowed bytes in reused buffers, moved in batches.
//!
//! A key or a value is held as its *payload*: its serialised form without the length prefix that
//! `Text` and `BytesWritable` carry. A line of text is therefore a `Text` as it stands.

/// Where one record lies in the buffers of its [`Batch`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub key_start: u32,
    pub key_end: u32,
    pub value_start: u32,
    pub value_end: u32,
}

/// Consecutive records that borrow their reader's buffers. `keys` and `values` may be one buffer.
#[derive(Clone, Copy, Debug, Default)]
pub struct Batch<'a> {
    pub keys: &'a [u8],
    pub values: &'a [u8],
    pub spans: &'a [Span],
}

impl<'a> Batch<'a> {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Each record's key and value.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let Batch { keys, values, spans } = *self;
        spans.iter().map(move |span| {
            (
                &keys[span.key_start as usize..span.key_end as usize],
                &values[span.value_start as usize..span.value_end as usize],
            )
        })
    }
}

/// The longest key or value that Hadoop can hold, and so the longest that we accept.
pub const MAX_FIELD_BYTES: usize = i32::MAX as usize;

/// Records copied into buffers of their own, to be lent as a [`Batch`].
#[derive(Clone, Debug, Default)]
pub struct BatchBuffer {
    keys: Vec<u8>,
    values: Vec<u8>,
    spans: Vec<Span>,
}

impl From<Batch<'_>> for BatchBuffer {
    fn from(Batch { keys, values, spans }: Batch<'_>) -> Self {
        Self { keys: keys.to_vec(), values: values.to_vec(), spans: spans.to_vec() }
    }
}

impl BatchBuffer {
    /// Large enough to hide a dynamic call, small enough to stay in the cache.
    const FULL_BYTES: usize = 128 << 10;

    /// Appends a record. Callers empty a buffer that [`is_full`](Self::is_full) and keep fields
    /// within [`MAX_FIELD_BYTES`], which keeps every position within 32 bits.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        let (key_start, value_start) = (self.keys.len() as u32, self.values.len() as u32);
        self.keys.extend_from_slice(key);
        self.values.extend_from_slice(value);
        let (key_end, value_end) = (self.keys.len() as u32, self.values.len() as u32);
        self.spans.push(Span { key_start, key_end, value_start, value_end });
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.keys.len() + self.values.len() + size_of_val(&self.spans[..]) >= Self::FULL_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch { keys: &self.keys, values: &self.values, spans: &self.spans }
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.values.clear();
        self.spans.clear();
    }
}
