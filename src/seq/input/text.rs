//! A text file's bytes as UTF-8.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::PIECE_BYTES;
use crate::format::{Codec, Decoder, sequence};
use crate::seq::source::Stream;
use crate::seq::{Options, Session, Source};

/// The most that one line or row may take. An unclosed quote must not pull in a whole file.
pub(super) const MAX_ROW_BYTES: usize = 1 << 30;
pub(super) const NOT_UTF8: &str =
    "the text is not UTF-8; name its encoding, as in --encoding windows-1252";

/// Whether any bytes may stand in the text.
pub(super) fn is_raw(options: &Options) -> bool {
    options.input.encoding.as_deref() == Some("raw")
}

/// Decompresses by the file's suffix, and decodes by `--encoding` or a byte order mark.
pub(super) fn open(source: &Source, options: &Options, session: &Session) -> Result<Stream> {
    let mut input = BufReader::with_capacity(PIECE_BYTES, source.open(session)?);
    let input: Stream = match Codec::from_file_name(source.file_name()) {
        Some(codec) => Box::new(Decoder::new(codec, input)),
        None => {
            let start = input.fill_buf().map_err(|error| source.blame(error))?;
            // Some magic numbers are plain words, with which a table could begin as well.
            let is_binary = start.iter().take(64).any(|&byte| byte < b'\t');
            let is_sequence = start.starts_with(b"SEQ").then_some("a SequenceFile");
            if let Some(format) =
                is_sequence.or(sequence::other_format(start)).filter(|_| is_binary)
            {
                bail!("{}: not text: it is {format}; rename it or use --from", source.name);
            }
            Box::new(input)
        }
    };
    let encoding = (options.input.encoding.as_deref().filter(|_| !is_raw(options)))
        .map(|label| {
            let encoding = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
            encoding.with_context(|| format!("there is no encoding named {label}"))
        })
        .transpose()?
        // Decoding would replace what is invalid, which is to be reported instead.
        .filter(|&encoding| encoding != encoding_rs::UTF_8);
    let mut decoding = DecodeReaderBytesBuilder::new();
    Ok(Box::new(decoding.encoding(encoding).utf8_passthru(true).strip_bom(true).build(input)))
}

/// Appends up to a piece of `input`, and says whether there may be more.
pub(super) fn read_piece(input: &mut dyn Read, out: &mut Vec<u8>) -> Result<bool> {
    out.reserve(PIECE_BYTES);
    Ok(input.take(PIECE_BYTES as u64).read_to_end(out)? == PIECE_BYTES)
}
