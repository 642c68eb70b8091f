//! Generates the strings for a mock's computed attributes, exactly as OpenTofu does.
//!
//! Providers validate the values that flow into a resource, so whether a test passes can depend on
//! a string's length or first letter. OpenTofu takes them from Go's `math/rand`, seeded with a hash
//! of the resource type. This generator is written by hand because its results must equal Go's. It
//! is the lagged Fibonacci sequence s(n + 607) = s(n) + s(n + 334).

use std::sync::LazyLock;

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ1234567890";
const SHORTEST: u32 = 4;
const LENGTHS: u32 = 12;

const LAG: usize = 607;
const MIDDLE: usize = 334;
/// Go mixes every seed with a fixed table: the state of the sequence after this many steps.
const WARM_UP_STEPS: u64 = 7_800_000_000_000;

static WARMED_UP: LazyLock<Vec<u64>> = LazyLock::new(warmed_up);

pub(super) struct StringGenerator {
    /// A ring buffer of the last `LAG` terms of the sequence.
    window: Vec<u64>,
    position: usize,
}

impl StringGenerator {
    pub(super) fn for_type(type_name: &str) -> Self {
        let fnv = |hash: u32, byte: u8| hash.wrapping_mul(16_777_619) ^ u32::from(byte);
        let mut window = seeded(type_name.bytes().fold(2_166_136_261, fnv), 20);
        window.iter_mut().zip(&*WARMED_UP).for_each(|(word, warm)| *word ^= warm);
        Self { window, position: 0 }
    }

    pub(super) fn next_string(&mut self) -> String {
        let length = SHORTEST + self.below(LENGTHS);
        (0..length)
            .map(|_| char::from(LETTERS[self.below(LETTERS.len() as u32) as usize]))
            .collect()
    }

    /// Returns a uniformly distributed number that is less than `limit`.
    fn below(&mut self, limit: u32) -> u32 {
        const RANGE: u32 = 1 << 31;
        loop {
            let at = self.position;
            self.window[at] = self.window[at].wrapping_add(self.window[(at + MIDDLE) % LAG]);
            self.position = (at + 1) % LAG;
            let drawn = (self.window[at] >> 32) as u32 % RANGE;
            if drawn < RANGE - RANGE % limit {
                return drawn % limit;
            }
        }
    }
}

/// Expands a seed into the first terms of the sequence. Each term combines three outputs of a
/// Lehmer generator, shifted `shift` bits apart.
fn seeded(seed: u32, shift: u32) -> Vec<u64> {
    const MODULUS: u64 = (1 << 31) - 1;
    let first = Some(u64::from(seed) % MODULUS).filter(|it| *it != 0).unwrap_or(89_482_311);
    let mut steps = std::iter::successors(Some(first), |it| Some(it * 48_271 % MODULUS)).skip(21);
    let mut word = || steps.by_ref().take(3).fold(0, |word, step| (word << shift) ^ step);
    let mut words: Vec<u64> = (0..LAG).map(|_| word()).collect();
    words.reverse();
    words.rotate_left(LAG - MIDDLE);
    words
}

/// Computes Go's table by jumping ahead. Term n is a weighted sum of the first terms, and the
/// weights are the coefficients of x^n modulo x^607 - x^334 - 1.
fn warmed_up() -> Vec<u64> {
    let mut weights = vec![1];
    for bit in (0..=WARM_UP_STEPS.ilog2()).rev() {
        weights = squared(&weights);
        if WARM_UP_STEPS >> bit & 1 == 1 {
            weights.insert(0, 0);
        }
        for high in (LAG..weights.len()).rev() {
            for low in [high - LAG, high - LAG + MIDDLE] {
                weights[low] = weights[low].wrapping_add(weights[high]);
            }
        }
        weights.truncate(LAG);
    }
    let mut start = seeded(1, 10);
    (0..LAG).for_each(|at| start.push(start[at].wrapping_add(start[at + MIDDLE])));
    let member = |at: usize| {
        weights
            .iter()
            .zip(&start[at..])
            .fold(0, |sum: u64, (a, b)| sum.wrapping_add(a.wrapping_mul(*b)))
    };
    let mut window: Vec<u64> = (0..LAG).map(member).collect();
    window.rotate_right((WARM_UP_STEPS % LAG as u64) as usize);
    window
}

/// Squares a polynomial whose coefficients wrap around at 2^64.
fn squared(weights: &[u64]) -> Vec<u64> {
    let mut square = vec![0u64; 2 * weights.len() - 1];
    for (at, a) in weights.iter().enumerate().filter(|(_, a)| **a != 0) {
        for (sum, b) in square[at..].iter_mut().zip(weights) {
            *sum = sum.wrapping_add(a.wrapping_mul(*b));
        }
    }
    square
}

#[cfg(test)]
mod tests {
    use super::StringGenerator;

    #[test]
    fn the_first_string_is_the_arn_that_opentofu_gives_a_role() {
        assert_eq!(StringGenerator::for_type("aws_iam_role").next_string(), "zBCL1RRid0rp0Gq");
    }
}
