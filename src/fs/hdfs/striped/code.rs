//! The arithmetic of erasure codes. Bytes are elements of GF(2⁸), where adding is XOR, and every
//! block of a group is a weighted sum of its data blocks.

/// x⁸ + x⁴ + x³ + x² + 1, without its first term.
const POLYNOMIAL: u8 = 0x1d;

#[derive(Clone, Copy)]
pub(super) enum Codec {
    Xor,
    /// With a Cauchy matrix.
    ReedSolomon,
}

#[derive(Clone, Copy)]
pub(super) struct Code {
    pub codec: Codec,
    pub data: usize,
    pub parity: usize,
}

impl Code {
    pub fn blocks(self) -> usize {
        self.data + self.parity
    }

    /// The weight of data block `source` in `block`.
    pub fn weight(self, block: usize, source: usize) -> u8 {
        match self.codec {
            _ if block < self.data => u8::from(block == source),
            Codec::Xor => 1,
            Codec::ReedSolomon => inverse((block ^ source) as u8),
        }
    }

    /// The weights with which `survivors`, as many as there are data blocks, add up to `lost`.
    pub fn recipe(self, lost: usize, survivors: &[usize]) -> Vec<u8> {
        // One equation for each data block, solved by Gauss and Jordan's elimination.
        let equation = |source| -> Vec<u8> {
            survivors.iter().chain([&lost]).map(|&block| self.weight(block, source)).collect()
        };
        let mut equations: Vec<_> = (0..self.data).map(equation).collect();
        for unknown in 0..self.data {
            let pivot = (unknown..self.data).find(|&row| equations[row][unknown] != 0);
            equations.swap(unknown, pivot.expect("any blocks of these codes are independent"));
            let scale = inverse(equations[unknown][unknown]);
            let pivot: Vec<u8> = equations[unknown].iter().map(|&x| multiply(x, scale)).collect();
            for equation in &mut equations {
                let factor = equation[unknown];
                equation.iter_mut().zip(&pivot).for_each(|(x, &y)| *x ^= multiply(y, factor));
            }
            equations[unknown] = pivot;
        }
        equations.iter().map(|equation| equation[self.data]).collect()
    }
}

/// Adds `weight` times each of `bytes` to the start of `sum`.
pub(super) fn add_weighted(sum: &mut [u8], bytes: &[u8], weight: u8) {
    // One step for each bit of the weight. The compiler makes it for many bytes at once, which it
    // cannot do with a table.
    let masks: [u8; 8] = std::array::from_fn(|bit| 0u8.wrapping_sub(weight >> bit & 1));
    for (sum, &byte) in sum.iter_mut().zip(bytes) {
        let mut power = byte;
        for mask in masks {
            *sum ^= power & mask;
            power = double(power);
        }
    }
}

fn double(x: u8) -> u8 {
    x << 1 ^ ((x as i8 >> 7) as u8 & POLYNOMIAL)
}

fn multiply(x: u8, y: u8) -> u8 {
    let mut product = [0];
    add_weighted(&mut product, &[x], y);
    product[0]
}

/// x²⁵⁴, since x²⁵⁵ is 1.
fn inverse(x: u8) -> u8 {
    let squares = std::iter::successors(Some(x), |&x| Some(multiply(x, x)));
    squares.skip(1).take(7).fold(1, multiply)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_data_block_is_rebuilt_from_any_others() {
        let mut random = fastrand::Rng::with_seed(1);
        let rs = |data, parity| Code { codec: Codec::ReedSolomon, data, parity };
        for code in [Code { codec: Codec::Xor, data: 2, parity: 1 }, rs(3, 2), rs(6, 3), rs(10, 4)]
        {
            let data: Vec<u8> = (0..code.data).map(|_| random.u8(..)).collect();
            let block = |index| {
                (0..code.data).fold(0, |sum, at| sum ^ multiply(data[at], code.weight(index, at)))
            };
            for lost in (0..code.data).cycle().take(200) {
                let mut survivors: Vec<_> = (0..code.blocks()).filter(|&it| it != lost).collect();
                random.shuffle(&mut survivors);
                survivors.truncate(code.data);
                let terms = survivors.iter().zip(code.recipe(lost, &survivors));
                let rebuilt = terms.fold(0, |sum, (&at, weight)| sum ^ multiply(block(at), weight));
                assert_eq!(rebuilt, data[lost]);
            }
        }
    }
}
