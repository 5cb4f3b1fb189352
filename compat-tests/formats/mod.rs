//! Input formats, output formats, codecs and Writables, against Hadoop's own classes.

mod jobs;
mod splits;
mod writables;

use stampede::format::{Codec, Compressor};

/// `count` lines of a number, a tab and a word of varying length.
fn lines(count: u64) -> String {
    (0..count).map(|n| format!("{}\t{:x}\n", n * 7919 % 100_003, n * n * n)).collect()
}

fn compress(codec: Codec, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut stream = Vec::new();
    Compressor::new(codec).unwrap().compress(content.as_ref(), &mut stream).unwrap();
    stream
}
