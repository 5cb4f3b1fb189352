use std::io::{BufReader, ErrorKind, Read, Write};

use super::*;

fn writable() -> impl Iterator<Item = Codec> {
    Codec::ALL.into_iter().filter(|codec| codec.is_writable())
}

/// Half noise and half text, so that both stored and compressed paths run.
fn sample(len: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|i| if i < len / 2 { rng.u8(..) } else { b"some text\n"[i % 10] }).collect()
}

fn compress(codec: Codec, content: &[u8]) -> Vec<u8> {
    let mut stream = Vec::new();
    Compressor::new(codec).unwrap().compress(content, &mut stream).unwrap();
    stream
}

fn decompress(codec: Codec, stream: &[u8]) -> std::io::Result<Vec<u8>> {
    let mut content = Vec::new();
    Decompressor::new(codec).decompress(stream, &mut content, usize::MAX).map(|()| content)
}

#[test]
fn buffers_round_trip_through_reused_state() {
    for codec in writable() {
        let mut compressor = Compressor::new(codec).unwrap();
        let mut decompressor = Decompressor::new(codec);
        for len in [0, 1, 600_000, 0, 218_422, 100] {
            let (content, mut stream, mut back) = (sample(len), vec![7], vec![7]);
            compressor.compress(&content, &mut stream).unwrap();
            decompressor.decompress(&stream[1..], &mut back, len).unwrap();
            assert!(back[1..] == content, "{codec} {len}");
            assert!(decompressor.decompress(&stream[1..stream.len() - 1], &mut back, len).is_err());
        }
    }
}

#[test]
fn concatenated_streams_read_as_one() {
    let content = sample(600_000);
    for codec in writable() {
        let mut file = Vec::new();
        for part in [&content[..10], &[], &content[10..]] {
            let mut encoder = Encoder::new(codec, file).unwrap();
            part.chunks(70_001).for_each(|piece| encoder.write_all(piece).unwrap());
            file = encoder.finish().unwrap();
        }
        let mut back = Vec::new();
        let input = BufReader::with_capacity(333, &file[..]);
        Decoder::new(codec, input).read_to_end(&mut back).unwrap();
        assert!(back == content, "{codec}");
    }
}

#[test]
fn block_framing_is_hadoops() {
    assert_eq!(hex::encode(compress(Codec::Snappy, b"a\n")), "00000002000000040204610a");
    assert_eq!(hex::encode(compress(Codec::Lz4, b"")), "00000000");
    let two_chunks = hex::decode("00000002000000030100610000000301006200000000").unwrap();
    assert_eq!(decompress(Codec::Snappy, &two_chunks).unwrap(), b"ab");
}

/// Five literals, then the end marker.
const LZO_HELLO: &[u8] = b"\x16hello\x11\0\0";

#[test]
fn lzo_is_read_in_block_framing() {
    let stream = [b"\0\0\0\x05\0\0\0\x09", LZO_HELLO].concat();
    assert_eq!(decompress(Codec::Lzo, &stream).unwrap(), b"hello");
}

#[test]
fn lzop_is_read_and_its_checksums_are_verified() {
    // Two runs of lzop 1.04: a compressed block with Adler-32, then a stored one with CRC-32.
    let file = hex::decode(
        "894c5a4f000d0a1a0a104020a00940010503000009000081a46b3932d80000000001613bb204a1000001\
         4a0000002901fb785b0868656c6c6f206c7a6f700a20000c280000016c6f206c7a6f700a68656c6c6f20\
         6c7a6f700a11000000000000894c5a4f000d0a1a0a104020a0100103090300110c000081a46b3932d800\
         00000000304a08c200000002000000028fe62899787900000000",
    )
    .unwrap();
    let content = "hello lzop\n".repeat(30) + "xy";
    assert_eq!(decompress(Codec::Lzop, &file).unwrap(), content.as_bytes());
    for at in 1..file.len() {
        let mut damaged = file.clone();
        damaged[at] ^= 0x10;
        assert!(
            decompress(Codec::Lzop, &damaged).ok().is_none_or(|back| back == content.as_bytes())
        );
        let is_between_runs = file[at..].starts_with(b"\x89LZO");
        assert_eq!(decompress(Codec::Lzop, &file[..at]).is_ok(), is_between_runs, "cut at {at}");
    }
}

#[test]
fn a_cut_stream_is_an_error() {
    for codec in writable() {
        let stream = compress(codec, &sample(300));
        for len in 1..stream.len() {
            let error = decompress(codec, &stream[..len]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidData, "{codec} cut at {len}");
        }
    }
}

#[test]
fn damage_is_noticed_wherever_there_is_a_checksum() {
    let (content, mut rng) = (sample(400), fastrand::Rng::with_seed(3));
    for codec in writable() {
        let stream = compress(codec, &content);
        for at in 0..stream.len() {
            let mut damaged = stream.clone();
            damaged[at] ^= rng.u8(1..);
            if let Ok(back) = decompress(codec, &damaged) {
                let has_checksum = !matches!(codec, Codec::Snappy | Codec::Lz4);
                assert!(back == content || !has_checksum, "{codec} changed at {at}");
            }
            // The same framing, with data that makes no sense as LZO.
            _ = decompress(Codec::Lzo, &damaged);
        }
    }
}

/// The libraries' own readers stop after one stream, and check its trailer.
#[test]
fn a_file_of_many_pieces_is_one_stream() {
    crate::format::spare::allow(64);
    let runs_of_four: Vec<u8> = (0..1_500_000).map(|i| (i / 4 % 251) as u8).collect();
    for content in [sample(0), sample(1), sample(700 << 10), sample(2_500_000), runs_of_four] {
        for codec in [Codec::Zlib, Codec::Gzip, Codec::Bzip2] {
            let mut encoder = Encoder::new(codec, Vec::new()).unwrap();
            content.chunks(300_001).for_each(|chunk| encoder.write_all(chunk).unwrap());
            let file = encoder.finish().unwrap();
            let (mut rest, mut back) = (&file[..], Vec::new());
            match codec {
                Codec::Zlib => flate2::bufread::ZlibDecoder::new(&mut rest).read_to_end(&mut back),
                Codec::Gzip => flate2::bufread::GzDecoder::new(&mut rest).read_to_end(&mut back),
                _ => bzip2::bufread::BzDecoder::new(&mut rest).read_to_end(&mut back),
            }
            .unwrap();
            assert!(back == content && rest.is_empty(), "{codec} {}", content.len());
        }
    }
}
