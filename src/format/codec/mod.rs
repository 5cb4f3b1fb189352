//! Hadoop's compression codecs.
//!
//! A codec's framing is the same in a whole file ([`Decoder`], [`Encoder`]) and in each value or
//! buffer of a SequenceFile ([`Decompressor`], [`Compressor`]).

mod blocks;
mod bzip2_bits;
mod bzip2_blocks;
mod decode;
mod encode;
mod lzop;
mod pieces;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use bzip2_blocks::Bzip2Blocks;
pub use decode::{Decoder, Decompressor};
pub use encode::{Compressor, Encoder};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Codec {
    /// Hadoop's `DefaultCodec`.
    Zlib,
    Gzip,
    Bzip2,
    Snappy,
    Lz4,
    Zstd,
    /// LZO in Hadoop's block framing. Read only.
    Lzo,
    /// The format of the `lzop` command. Read only.
    Lzop,
}

impl Codec {
    pub const ALL: [Self; 8] = [
        Self::Zlib,
        Self::Gzip,
        Self::Bzip2,
        Self::Snappy,
        Self::Lz4,
        Self::Zstd,
        Self::Lzo,
        Self::Lzop,
    ];

    pub fn from_class(class: &str) -> Option<Self> {
        match class {
            "org.apache.hadoop.io.compress.DeflateCodec" => Some(Self::Zlib),
            "org.apache.hadoop.io.compress.LzoCodec" => Some(Self::Lzo),
            _ => Self::ALL.into_iter().find(|codec| codec.class_name() == class),
        }
    }

    /// The codec of a [`name`](Self::name), in any case.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|codec| codec.name().eq_ignore_ascii_case(name))
    }

    /// The codec that a file's suffix stands for, in any case. Hadoop never looks at the content.
    pub fn from_file_name(name: &str) -> Option<Self> {
        let suffix = &name[name.rfind('.')?..];
        Self::ALL.into_iter().find(|codec| codec.suffix().eq_ignore_ascii_case(suffix))
    }

    pub fn class_name(self) -> &'static str {
        match self {
            Self::Zlib => "org.apache.hadoop.io.compress.DefaultCodec",
            Self::Gzip => "org.apache.hadoop.io.compress.GzipCodec",
            Self::Bzip2 => "org.apache.hadoop.io.compress.BZip2Codec",
            Self::Snappy => "org.apache.hadoop.io.compress.SnappyCodec",
            Self::Lz4 => "org.apache.hadoop.io.compress.Lz4Codec",
            Self::Zstd => "org.apache.hadoop.io.compress.ZStandardCodec",
            Self::Lzo => "com.hadoop.compression.lzo.LzoCodec",
            Self::Lzop => "com.hadoop.compression.lzo.LzopCodec",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Zlib => "zlib",
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Snappy => "snappy",
            Self::Lz4 => "lz4",
            Self::Zstd => "zstd",
            Self::Lzo => "lzo",
            Self::Lzop => "lzop",
        }
    }

    /// The end of a compressed file's name, with its dot.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Zlib => ".deflate",
            Self::Gzip => ".gz",
            Self::Bzip2 => ".bz2",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
            Self::Zstd => ".zst",
            Self::Lzo => ".lzo_deflate",
            Self::Lzop => ".lzo",
        }
    }

    pub fn is_writable(self) -> bool {
        !matches!(self, Self::Lzo | Self::Lzop)
    }
}

impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
