//! Compression, of streams and of whole buffers.

use std::io::{self, Write};

use zstd::stream::raw::{InBuffer, Operation, OutBuffer};

use super::{Codec, blocks::BlockWriter};

/// The spare room that each step of a library's compressor is given.
const STEP_BYTES: usize = 32 << 10;

/// Compresses whole buffers, keeping its state's memory from one to the next.
pub struct Compressor(State);

enum State {
    Deflate(flate2::Compress),
    /// Made anew for each stream, since libbzip2 has no reset.
    Bzip2(Option<bzip2::Compress>),
    Zstd(zstd::stream::raw::Encoder<'static>),
    Blocks(BlockWriter),
}

impl Compressor {
    /// Fails unless the codec [`is_writable`](Codec::is_writable).
    pub fn new(codec: Codec) -> io::Result<Self> {
        let level = flate2::Compression::default();
        Ok(Self(match codec {
            Codec::Zlib => State::Deflate(flate2::Compress::new(level, true)),
            Codec::Gzip => State::Deflate(flate2::Compress::new_gzip(level, 15)),
            Codec::Bzip2 => State::Bzip2(None),
            Codec::Zstd => {
                let mut encoder = zstd::stream::raw::Encoder::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.set_parameter(zstd::stream::raw::CParameter::ChecksumFlag(true))?;
                State::Zstd(encoder)
            }
            Codec::Snappy | Codec::Lz4 => State::Blocks(BlockWriter::new(codec)),
            Codec::Lzo | Codec::Lzop => {
                let message = format!("{} can be read but not written", codec.class_name());
                return Err(io::Error::new(io::ErrorKind::Unsupported, message));
            }
        }))
    }

    /// Appends `input` to `out` as one complete stream.
    pub fn compress(&mut self, input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        if let State::Zstd(encoder) = &mut self.0 {
            // Tables sized for the input are much quicker to clear.
            encoder.set_pledged_src_size(Some(input.len() as u64))?;
        }
        self.write(input, true, out)
    }

    /// Takes all of `input`. With `is_last`, ends the stream and is ready for another.
    fn write(&mut self, mut input: &[u8], is_last: bool, out: &mut Vec<u8>) -> io::Result<()> {
        match &mut self.0 {
            State::Blocks(writer) => writer.write(input, is_last, out)?,
            State::Deflate(state) => {
                use flate2::FlushCompress::{Finish, None};
                while is_last || !input.is_empty() {
                    out.reserve(STEP_BYTES);
                    let before = state.total_in();
                    let status =
                        state.compress_vec(input, out, if is_last { Finish } else { None })?;
                    input = &input[(state.total_in() - before) as usize..];
                    if status == flate2::Status::StreamEnd {
                        state.reset();
                        break;
                    }
                }
            }
            State::Bzip2(slot) => {
                use bzip2::Action::{Finish, Run};
                // A level is a block size, in units of 100,000 bytes, and costs memory to match.
                let level = if is_last { (input.len() / 100_000 + 1).min(9) as u32 } else { 9 };
                let state = slot
                    .get_or_insert_with(|| bzip2::Compress::new(bzip2::Compression::new(level), 0));
                while is_last || !input.is_empty() {
                    out.reserve(STEP_BYTES);
                    let before = state.total_in();
                    let status =
                        state.compress_vec(input, out, if is_last { Finish } else { Run })?;
                    input = &input[(state.total_in() - before) as usize..];
                    if status == bzip2::Status::StreamEnd {
                        *slot = None;
                        break;
                    }
                }
            }
            State::Zstd(encoder) => {
                let mut input = InBuffer::around(input);
                while is_last || input.pos() < input.src.len() {
                    out.reserve(STEP_BYTES);
                    let mut output = OutBuffer::around_pos(out, out.len());
                    if input.pos() < input.src.len() {
                        encoder.run(&mut input, &mut output)?;
                    } else if encoder.finish(&mut output, true)? == 0 {
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

/// Compresses a file. Only [`finish`](Self::finish) completes it.
pub struct Encoder<W> {
    output: W,
    compressor: Compressor,
    compressed: Vec<u8>,
}

impl<W: Write> Encoder<W> {
    /// Fails unless the codec [`is_writable`](Codec::is_writable).
    pub fn new(codec: Codec, output: W) -> io::Result<Self> {
        Ok(Self { output, compressor: Compressor::new(codec)?, compressed: Vec::new() })
    }

    /// Ends the stream and gives back the writer, unflushed.
    pub fn finish(mut self) -> io::Result<W> {
        self.pass_on(&[], true)?;
        Ok(self.output)
    }

    fn pass_on(&mut self, input: &[u8], is_last: bool) -> io::Result<()> {
        self.compressed.clear();
        self.compressor.write(input, is_last, &mut self.compressed)?;
        self.output.write_all(&self.compressed)
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, input: &[u8]) -> io::Result<usize> {
        // Bounds the compressed bytes that are held at once.
        let input = &input[..input.len().min(1 << 20)];
        self.pass_on(input, false)?;
        Ok(input.len())
    }

    /// Flushes what has been compressed so far, which may be less than has been written.
    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
