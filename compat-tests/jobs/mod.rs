//! Whole jobs on both engines.

mod clients;
mod examples;
mod random;
mod streaming;

use std::io::Write;

/// Makes a `local` and an `on_yarn` test of each function that takes a case. An attribute goes to
/// the latter.
macro_rules! in_both_places {
    ($($(#[$on_yarn:meta])? $name:ident),+ $(,)?) => {$(
        mod $name {
            #[test]
            fn local() {
                super::$name($crate::harness::Case::local());
            }

            #[test]
            $(#[$on_yarn])?
            fn on_yarn() {
                super::$name($crate::harness::Case::on_yarn());
            }
        }
    )+};
}
use in_both_places;

/// Lines of short words, some frequent and some rare, a few of them not ASCII.
fn prose(seed: u64, lines: usize) -> String {
    let mut rng = fastrand::Rng::with_seed(seed);
    let letters: Vec<char> = "etaoinsé語".chars().collect();
    let mut text = String::new();
    for _ in 0..lines {
        for _ in 0..rng.usize(..10) {
            text.extend((0..rng.usize(1..6)).map(|_| letters[rng.usize(..letters.len())]));
            text.push(' ');
        }
        text.push('\n');
    }
    text
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}
