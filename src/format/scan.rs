//! Finding many bytes in a buffer, 64 at a time. Lines and words are too short for a call to
//! `memchr` each.

use wide::u8x16;

/// How many bytes one mask covers.
pub const BLOCK: usize = 64;

/// A mask whose bit `i` is set if `bytes[start + i]` is one of `needles`.
///
/// `start` must not be past the end.
#[inline(always)]
pub fn find_in_block<const N: usize>(bytes: &[u8], start: usize, needles: [u8; N]) -> u64 {
    let find = |vector: &[u8; 16]| {
        let hits = needles.map(|needle| u8x16::from_array(*vector).simd_eq(u8x16::splat(needle)));
        u64::from(hits.into_iter().fold(u8x16::ZERO, |all, hit| all | hit).to_bitmask())
    };
    let Some(last) = bytes.len().checked_sub(16) else {
        let mut padded = [0; 16];
        padded[..bytes.len()].copy_from_slice(bytes);
        return (find(&padded) & low_bits(bytes.len())) >> start;
    };
    // Near the end the loads overlap, which is cheaper than a branch on the length.
    let origin = start.min(last);
    let mask = [0, 16, 32, 48].into_iter().fold(0, |mask, offset| {
        let at = (origin + offset).min(last);
        mask | bytes[at..].first_chunk().map_or(0, find) << (at - origin)
    });
    mask >> (start - origin)
}

/// As [`find_in_block`], and quicker where `bytes` are many blocks long.
#[inline(always)]
pub fn find_in_buffer<const N: usize>(bytes: &[u8], start: usize, needles: [u8; N]) -> u64 {
    match bytes[start..].first_chunk::<BLOCK>() {
        Some(block) => find_in_block(block, 0, needles),
        None => find_in_block(bytes, start, needles),
    }
}

/// In a line that has run on for this long, `memchr` with its wider vectors is worth a call.
pub const LONG_LINE: usize = 8 * BLOCK;

/// A mask of the lowest `count` bits, or of all.
#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    if count >= BLOCK { u64::MAX } else { (1 << count) - 1 }
}

/// Calls `each` with every word of `text`, as Java's `StringTokenizer` cuts them.
#[inline(always)]
pub fn for_each_word<E>(
    text: &[u8],
    mut each: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    // The start of the word that the previous block ended in.
    let mut open = None;
    // Going one past the end closes the last word, so `each` is called in one place and is inlined.
    for base in (0..text.len() + 1).step_by(BLOCK) {
        let in_word = !find_in_block(text, base, *b" \t\n\r\x0c") & low_bits(text.len() - base);
        let after_word = in_word << 1 | u64::from(open.is_some());
        let (mut starts, mut ends) = (in_word & !after_word, !in_word & after_word);
        let take_lowest = |mask: &mut u64| {
            let position = base + mask.trailing_zeros() as usize;
            *mask &= mask.wrapping_sub(1);
            position
        };
        while ends != 0 {
            let start = open.take().unwrap_or_else(|| take_lowest(&mut starts));
            each(&text[start..take_lowest(&mut ends)])?;
        }
        if starts != 0 {
            open = Some(take_lowest(&mut starts));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_those_of_a_plain_split() {
        let mut rng = fastrand::Rng::with_seed(1);
        for length in (0..300).cycle().take(6000) {
            let rarity = rng.usize(1..100);
            let byte = |_| match rng.usize(..rarity) {
                0 => b" \t\n\r\x0c"[rng.usize(..5)],
                _ => b"a\0\x0b\xff"[rng.usize(..4)],
            };
            let text: Vec<u8> = (0..length).map(byte).collect();
            let mut words = Vec::new();
            let Ok(()) = for_each_word::<std::convert::Infallible>(&text, |word| {
                words.push(word.to_vec());
                Ok(())
            });
            let expected = text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
            assert_eq!(words, expected.collect::<Vec<_>>());
        }
    }
}
