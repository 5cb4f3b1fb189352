//! Compression, of streams and of whole buffers.

use std::io::{self, Write};

use zstd::stream::raw::{InBuffer, Operation, OutBuffer};

use super::Codec;
use super::blocks::BlockWriter;
use super::pieces::Pieces;

/// The spare room that each step of a library's compressor is given.
const STEP_BYTES: usize = 32 << 10;

/// Compresses whole buffers, keeping its state's memory from one to the next.
pub struct Compressor(State);

enum State {
    Deflate(flate2::Compress),
    /// Made anew for each stream, since libbzip2 has no reset.
    Bzip2,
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
            Codec::Bzip2 => State::Bzip2,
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

    /// Takes all of `input`. With `is_last`, ends the stream and is ready for another. Deflate and
    /// bzip2 always end it, since [`Pieces`] writes their longer streams.
    fn write(&mut self, mut input: &[u8], is_last: bool, out: &mut Vec<u8>) -> io::Result<()> {
        match &mut self.0 {
            State::Blocks(writer) => writer.write(input, is_last, out)?,
            State::Deflate(state) => loop {
                out.reserve(STEP_BYTES);
                let before = state.total_in();
                let status = state.compress_vec(input, out, flate2::FlushCompress::Finish)?;
                input = &input[(state.total_in() - before) as usize..];
                if status == flate2::Status::StreamEnd {
                    break state.reset();
                }
            },
            State::Bzip2 => {
                // A level is a block size, in units of 100,000 bytes, and costs memory to match.
                let level = bzip2::Compression::new((input.len() / 100_000 + 1).min(9) as u32);
                let mut encoder = bzip2::write::BzEncoder::new(out, level);
                encoder.write_all(input)?;
                encoder.finish()?;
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
    stream: Stream,
    compressed: Vec<u8>,
}

enum Stream {
    Whole(Compressor),
    InPieces(Pieces),
}

impl<W: Write> Encoder<W> {
    /// Fails unless the codec [`is_writable`](Codec::is_writable).
    pub fn new(codec: Codec, output: W) -> io::Result<Self> {
        let mut compressed = Vec::new();
        let stream = match Pieces::start(codec, &mut compressed) {
            Some(pieces) => Stream::InPieces(pieces),
            None => Stream::Whole(Compressor::new(codec)?),
        };
        Ok(Self { output, stream, compressed })
    }

    /// Ends the stream and gives back the writer, unflushed.
    pub fn finish(mut self) -> io::Result<W> {
        self.pass_on(&[], true)?;
        Ok(self.output)
    }

    fn pass_on(&mut self, input: &[u8], is_last: bool) -> io::Result<()> {
        match &mut self.stream {
            Stream::Whole(compressor) => compressor.write(input, is_last, &mut self.compressed),
            Stream::InPieces(pieces) => pieces.write(input, is_last, &mut self.compressed),
        }?;
        self.output.write_all(self.compressed.drain(..).as_slice())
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
