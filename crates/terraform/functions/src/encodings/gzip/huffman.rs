//! Canonical Huffman codes with a limit on the code length.

pub(super) struct Code {
    /// The length in bits of each symbol's code. Zero means that the symbol is not used.
    pub(super) lengths: Vec<u8>,
    /// Each symbol's code with its bits reversed, ready to be written lowest bit first.
    pub(super) words: Vec<u16>,
}

impl Code {
    pub(super) fn of_lengths(lengths: Vec<u8>) -> Self {
        let (mut words, mut next) = (vec![0; lengths.len()], 0u32);
        for length in 1..=15 {
            next <<= 1;
            for (word, _) in words.iter_mut().zip(&lengths).filter(|(_, own)| **own == length) {
                *word = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
        }
        Self { lengths, words }
    }

    /// The optimal code for symbols that occur `counts` times, found with the package-merge
    /// algorithm.
    pub(super) fn dynamic(counts: &[usize], max_length: usize) -> Self {
        let mut symbols: Vec<usize> =
            (0..counts.len()).filter(|symbol| counts[*symbol] > 0).collect();
        symbols.sort_by_key(|symbol| counts[*symbol]);
        // Each item is a weight, and whether it is a symbol and not a package. In this order, a
        // package sorts before a symbol of the same weight.
        let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..max_length.min(symbols.len() - 1).max(1) {
            let pairs = levels.last().into_iter().flat_map(|below| below.chunks_exact(2));
            let mut level: Vec<_> = pairs.map(|pair| (pair[0].0 + pair[1].0, false)).collect();
            level.extend(symbols.iter().map(|symbol| (counts[*symbol], true)));
            level.sort_unstable();
            levels.push(level);
        }
        let (mut lengths, mut taken) = (vec![0; counts.len()], (2 * symbols.len() - 2).max(1));
        for level in levels.iter().rev() {
            let leaves = level[..taken].iter().filter(|(_, is_symbol)| *is_symbol).count();
            symbols[..leaves].iter().for_each(|symbol| lengths[*symbol] += 1);
            taken = 2 * (taken - leaves);
        }
        Self::of_lengths(lengths)
    }

    /// The number of bits needed to encode symbols with these counts.
    pub(super) fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, length)| count * usize::from(*length)).sum()
    }

    /// The code lengths up to the last symbol that is used.
    pub(super) fn used_lengths(&self) -> &[u8] {
        &self.lengths
            [..self.lengths.iter().rposition(|length| *length > 0).map_or(0, |last| last + 1)]
    }
}
