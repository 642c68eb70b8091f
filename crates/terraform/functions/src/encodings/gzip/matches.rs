//! Finds repeated text (LZ77), using hash chains and one byte of lazy matching.

#[derive(Clone, Copy)]
pub(super) enum Token {
    Literal(u8),
    Copy(Match),
}

#[derive(Clone, Copy)]
pub(super) struct Match {
    pub(super) length: usize,
    pub(super) distance: usize,
}

const WINDOW: usize = 1 << 15;
const MIN_MATCH: usize = 4;
const MAX_MATCH: usize = 258;
/// A match of the minimum length is used only within this distance.
const MAX_SHORT_MATCH_DISTANCE: usize = 4096;
/// A match this long is taken without looking for a better one a byte later.
const LAZY_MATCH_LIMIT: usize = 16;
/// A match this long ends the search.
const NICE_MATCH: usize = 128;
const MAX_CANDIDATES: usize = 128;
const HASH_BITS: u32 = 17;
const TOKENS_PER_BLOCK: usize = 1 << 14;

/// Calls `emit` with the tokens of each block, and with its bytes if they are still in Go's buffer
/// and so may be stored uncompressed.
pub(super) fn for_each_block(input: &[u8], mut emit: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut finder =
        MatchFinder { input, newest: vec![0; 1 << HASH_BITS], older: Vec::new(), base: 0 };
    let (mut tokens, mut block_start, mut at) = (Vec::new(), 0, 0);
    let mut current = finder.search(0, None);
    while at < input.len() {
        let next = finder.search(at + 1, current);
        let taken = current.filter(|current| next.is_none_or(|next| next.length <= current.length));
        tokens.push(taken.map_or(Token::Literal(input[at]), Token::Copy));
        at += taken.map_or(1, |taken| taken.length);
        if tokens.len() == TOKENS_PER_BLOCK || at == input.len() {
            emit(&tokens, (block_start >= finder.base).then(|| &input[block_start..at]));
            tokens.clear();
            block_start = at;
        }
        current = if taken.is_some() { finder.search(at, None) } else { next };
    }
}

struct MatchFinder<'a> {
    input: &'a [u8],
    /// For each hash, the last position that had it plus one, or zero if there is none.
    newest: Vec<u32>,
    /// For each position, the previous position with the same hash, encoded as in `newest`.
    older: Vec<u32>,
    /// The start of the input that Go would have in its buffer, which holds two windows.
    base: usize,
}

impl MatchFinder<'_> {
    /// Finds the best match at `at`. The search is skipped if `earlier`, the match at the previous
    /// byte, is good enough.
    fn search(&mut self, at: usize, earlier: Option<Match>) -> Option<Match> {
        let buffer_end = self.base + 2 * WINDOW;
        if self.input.len() > buffer_end && at + MIN_MATCH + MAX_MATCH > buffer_end {
            self.base += WINDOW;
        }
        let left = self.input.len() - at;
        let to_beat = earlier.map_or(MIN_MATCH - 1, |earlier| earlier.length);
        if left <= to_beat || to_beat >= LAZY_MATCH_LIMIT {
            return None;
        }
        self.index_through(at);
        let wanted = &self.input[at..at + left.min(MAX_MATCH)];
        let oldest = at.saturating_sub(WINDOW).max(self.base);
        let before = |position: &usize| {
            (self.older[*position] as usize).checked_sub(1).filter(|p| *p >= oldest)
        };
        let mut best: Option<Match> = None;
        for start in std::iter::successors(before(&at), before).take(MAX_CANDIDATES) {
            let length =
                wanted.iter().zip(&self.input[start..]).take_while(|(a, b)| a == b).count();
            let is_worthwhile =
                length > MIN_MATCH || length == MIN_MATCH && at - start <= MAX_SHORT_MATCH_DISTANCE;
            if is_worthwhile && best.is_none_or(|best| length > best.length) {
                best = Some(Match { length, distance: at - start });
                if length >= NICE_MATCH.min(left) {
                    break;
                }
            }
        }
        best
    }

    fn index_through(&mut self, last: usize) {
        for at in self.older.len()..=last {
            let word = self.input[at..].first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes));
            let hash = word.wrapping_mul(0x1e35_a7bd) >> (32 - HASH_BITS);
            self.older.push(std::mem::replace(&mut self.newest[hash as usize], at as u32 + 1));
        }
    }
}
