//! Records to frames, in version 6, with syncs and blocks where Hadoop puts them.

use std::io::{self, Write};

use super::frame::{Framing, RECORD_PREFIX_LEN, SYNC_LEN};
use super::window::STEP_BYTES;
use super::{Compression, Header};
use crate::format::{
    Batch, Compressor, MAX_FIELD_BYTES, RecordTypes, WritableType, invalid_data, vint,
};

/// The default of `io.seqfile.compress.blocksize`.
pub const DEFAULT_BLOCK_BYTES: usize = 1_000_000;
const SYNC_INTERVAL: usize = 102_400;
/// Ends a block of empty records, which would never fill.
const MAX_BLOCK_RECORDS: usize = 1 << 22;

/// Encodes records as frames. The runs of several encoders with one header can be joined.
pub struct Encoder {
    types: RecordTypes,
    sync: [u8; SYNC_LEN],
    body: Body,
    /// Bytes written since the last sync ended.
    since_sync: usize,
    /// A value on its way to the compressor, or a buffer on its way back.
    scratch: Vec<u8>,
}

enum Body {
    Records(Option<Compressor>),
    Blocks(Compressor, Block),
}

#[derive(Default)]
struct Block {
    full_bytes: usize,
    records: usize,
    /// Key lengths, keys, value lengths, values.
    buffers: [Vec<u8>; 4],
}

impl Encoder {
    /// A block ends once its keys and values reach `block_bytes`. Fails for a read-only codec.
    pub fn new(header: &Header, block_bytes: usize) -> io::Result<Self> {
        let body = match header.compression {
            Compression::None => Body::Records(None),
            Compression::Record(codec) => Body::Records(Some(Compressor::new(codec)?)),
            Compression::Block(codec) => Body::Blocks(
                Compressor::new(codec)?,
                Block { full_bytes: block_bytes, ..Block::default() },
            ),
        };
        let sync = Framing::of(header).sync.ok_or_else(|| invalid_data("no sync marker"))?;
        let since_sync = header.to_bytes().len();
        Ok(Self { types: header.types.clone(), sync, body, since_sync, scratch: Vec::new() })
    }

    /// Takes a record's payloads, and appends to `out` whatever frames that completes.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        let key_len = serialized_len(&self.types.key, key)?;
        let value_len = serialized_len(&self.types.value, value)?;
        match &mut self.body {
            Body::Records(compressor) => {
                if self.since_sync >= SYNC_INTERVAL {
                    out.extend_from_slice(&self.sync);
                    self.since_sync = 0;
                }
                let start = out.len();
                out.extend_from_slice(&(key_len as u64).to_be_bytes());
                self.types.key.serialize(key, out);
                if let Some(compressor) = compressor {
                    self.scratch.clear();
                    self.types.value.serialize(value, &mut self.scratch);
                    compressor.compress(&self.scratch, out)?;
                } else {
                    self.types.value.serialize(value, out);
                }
                let len = within_limit(out.len() - start - RECORD_PREFIX_LEN)?;
                out[start..start + 4].copy_from_slice(&(len as u32).to_be_bytes());
                self.since_sync += RECORD_PREFIX_LEN + len;
            }
            Body::Blocks(_, block) => {
                let [key_lengths, keys, value_lengths, values] = &mut block.buffers;
                vint::write(key_len as i64, key_lengths);
                self.types.key.serialize(key, keys);
                vint::write(value_len as i64, value_lengths);
                self.types.value.serialize(value, values);
                block.records += 1;
                if keys.len() + values.len() >= block.full_bytes
                    || block.records == MAX_BLOCK_RECORDS
                {
                    self.end_run(out)?;
                }
            }
        }
        Ok(())
    }

    /// Appends what is held back. Any further frames begin with a sync, so that they may follow
    /// those of another encoder.
    pub fn end_run(&mut self, out: &mut Vec<u8>) -> io::Result<()> {
        self.since_sync = SYNC_INTERVAL;
        if let Body::Blocks(compressor, block) = &mut self.body
            && block.records > 0
        {
            out.extend_from_slice(&self.sync);
            vint::write(std::mem::take(&mut block.records) as i64, out);
            for buffer in &mut block.buffers {
                within_limit(buffer.len())?;
                self.scratch.clear();
                compressor.compress(buffer, &mut self.scratch)?;
                vint::write(within_limit(self.scratch.len())? as i64, out);
                out.extend_from_slice(&self.scratch);
                buffer.clear();
            }
        }
        Ok(())
    }
}

/// Refuses a payload that Hadoop could not read back as its class.
#[inline]
fn serialized_len(class: &WritableType, payload: &[u8]) -> io::Result<usize> {
    let is_valid = match class {
        WritableType::Text | WritableType::Bytes | WritableType::TypedBytes => true,
        WritableType::Utf8 => payload.len() <= u16::MAX.into(),
        _ => class.payload(payload).is_ok(),
    };
    if !is_valid {
        return Err(invalid_data(format!("{} bytes are not a valid {class}", payload.len())));
    }
    Ok(class.serialized_len(payload.len()))
}

#[inline]
fn within_limit(len: usize) -> io::Result<usize> {
    if len > MAX_FIELD_BYTES {
        return Err(invalid_data(format!("{len} bytes are past a SequenceFile's limit of 2 GiB")));
    }
    Ok(len)
}

/// Writes a whole file. It buffers its output itself, and only [`finish`](Self::finish) completes it.
pub struct Writer<W> {
    output: W,
    encoder: Encoder,
    pending: Vec<u8>,
    written: u64,
}

impl<W: Write> Writer<W> {
    /// See [`Encoder::new`].
    pub fn new(output: W, header: &Header, block_bytes: usize) -> io::Result<Self> {
        let encoder = Encoder::new(header, block_bytes)?;
        Ok(Self { output, encoder, pending: header.to_bytes(), written: 0 })
    }

    /// Where the next frame will begin.
    pub fn position(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    /// Appends one record, given as payloads.
    #[inline]
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.encoder.push(key, value, &mut self.pending)?;
        if self.pending.len() >= STEP_BYTES {
            self.output.write_all(&self.pending)?;
            self.written += self.pending.len() as u64;
            self.pending.clear();
        }
        Ok(())
    }

    pub fn write(&mut self, batch: Batch<'_>) -> io::Result<()> {
        batch.iter().try_for_each(|(key, value)| self.append(key, value))
    }

    /// Writes what is left and gives back the output, unflushed.
    pub fn finish(mut self) -> io::Result<W> {
        self.encoder.end_run(&mut self.pending)?;
        self.output.write_all(&self.pending)?;
        Ok(self.output)
    }
}
