//! Writes DEFLATE blocks (RFC 1951). Each block is stored, or uses fixed or dynamic Huffman codes,
//! whichever is smallest.

use super::huffman::Code;
use super::matches::Token;

const END_OF_BLOCK: usize = 256;
const LITERAL_SYMBOLS: usize = 286;
const DISTANCE_SYMBOLS: usize = 30;
const HEADER_ORDER: [usize; 19] =
    [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A symbol of a Huffman code, and the extra bits that follow it.
#[derive(Clone, Copy)]
struct Symbol {
    number: usize,
    extra: usize,
    extra_bits: usize,
}

impl Symbol {
    fn plain(number: usize) -> Self {
        Self { number, extra: 0, extra_bits: 0 }
    }

    /// Encodes a length or a distance. Symbols start at `first`, and each doubling of `value` spans
    /// 2^`precision` symbols.
    fn scaled(first: usize, value: usize, precision: usize) -> Self {
        let extra_bits = (value.max(1).ilog2() as usize).saturating_sub(precision);
        let number = first + (extra_bits << precision) + (value >> extra_bits);
        Self { number, extra: value & ((1 << extra_bits) - 1), extra_bits }
    }

    /// The literal or length symbol of a token, and the distance symbol if it is a match.
    fn of_token(token: &Token) -> (Self, Option<Self>) {
        match token {
            Token::Literal(byte) => (Self::plain(usize::from(*byte)), None),
            Token::Copy(copy) => {
                let length = match copy.length {
                    258 => Self::plain(LITERAL_SYMBOLS - 1),
                    length => Self::scaled(END_OF_BLOCK + 1, length - 3, 2),
                };
                (length, Some(Self::scaled(0, copy.distance - 1, 1)))
            }
        }
    }
}

fn counts<'a>(symbols: impl Iterator<Item = &'a Symbol>, alphabet: usize) -> Vec<usize> {
    let mut counts = vec![0; alphabet];
    symbols.for_each(|symbol| counts[symbol.number] += 1);
    counts
}

#[derive(Default)]
pub(super) struct BitWriter {
    pub(super) bytes: Vec<u8>,
    bit_count: usize,
}

impl BitWriter {
    fn bits(&mut self, value: usize, count: usize) {
        for bit in 0..count {
            self.bytes.resize(self.bit_count / 8 + 1, 0);
            self.bytes[self.bit_count / 8] |= ((value >> bit & 1) as u8) << (self.bit_count % 8);
            self.bit_count += 1;
        }
    }

    fn symbol(&mut self, code: &Code, symbol: Symbol) {
        self.bits(code.words[symbol.number].into(), code.lengths[symbol.number].into());
        self.bits(symbol.extra, symbol.extra_bits);
    }

    pub(super) fn stored_block(&mut self, bytes: &[u8], is_last: bool) {
        self.bits(is_last.into(), 3);
        let length = bytes.len() as u16;
        self.bytes
            .extend([length, !length].map(u16::to_le_bytes).as_flattened().iter().chain(bytes));
        self.bit_count = self.bytes.len() * 8;
    }

    pub(super) fn best_block(&mut self, tokens: &[Token], raw: Option<&[u8]>) {
        let end = (Symbol::plain(END_OF_BLOCK), None);
        let symbols: Vec<_> = tokens.iter().map(Symbol::of_token).chain([end]).collect();
        let literals = counts(symbols.iter().map(|(literal, _)| literal), LITERAL_SYMBOLS);
        let mut distances =
            counts(symbols.iter().filter_map(|(_, distance)| distance.as_ref()), DISTANCE_SYMBOLS);
        if distances.iter().all(|count| *count == 0) {
            distances[0] = 1;
        }
        let extra: usize =
            symbols.iter().map(|(a, b)| a.extra_bits + b.map_or(0, |b| b.extra_bits)).sum();
        let cost =
            |codes: &[Code; 2]| 3 + codes[0].cost(&literals) + codes[1].cost(&distances) + extra;

        let (fixed, dynamic) =
            (fixed_codes(), [&literals, &distances].map(|counts| Code::dynamic(counts, 15)));
        let mut header = BitWriter::default();
        header.dynamic_header(&dynamic);
        let (fixed_cost, dynamic_cost) = (cost(&fixed), cost(&dynamic) + header.bit_count);
        let is_smallest =
            |raw: &&[u8]| raw.len() <= 0xffff && (raw.len() + 5) * 8 < fixed_cost.min(dynamic_cost);
        if let Some(raw) = raw.filter(is_smallest) {
            return self.stored_block(raw, false);
        }
        let codes = if dynamic_cost < fixed_cost {
            self.bits(0b100, 3);
            self.dynamic_header(&dynamic);
            dynamic
        } else {
            self.bits(0b010, 3);
            fixed
        };
        for (literal, distance) in symbols {
            self.symbol(&codes[0], literal);
            distance.into_iter().for_each(|distance| self.symbol(&codes[1], distance));
        }
    }

    fn dynamic_header(&mut self, codes: &[Code; 2]) {
        let [literals, distances] = codes.each_ref().map(Code::used_lengths);
        let runs = run_lengths(&[literals, distances].concat());
        let code = Code::dynamic(&counts(runs.iter(), HEADER_ORDER.len()), 7);
        let lengths = HEADER_ORDER.map(|symbol| code.lengths[symbol]);
        let listed = lengths.iter().rposition(|length| *length > 0).unwrap_or_default().max(3) + 1;
        self.bits(literals.len() - 257, 5);
        self.bits(distances.len() - 1, 5);
        self.bits(listed - 4, 4);
        lengths[..listed].iter().for_each(|length| self.bits((*length).into(), 3));
        runs.into_iter().for_each(|run| self.symbol(&code, run));
    }
}

fn fixed_codes() -> [Code; 2] {
    let literals = [(144, 8), (112, 9), (24, 7), (8, 8)].map(|(count, length)| vec![length; count]);
    [literals.concat(), vec![5; DISTANCE_SYMBOLS]].map(Code::of_lengths)
}

fn run_lengths(lengths: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(|a, b| a == b) {
        let (length, mut left) = (usize::from(run[0]), run.len());
        while left > 0 {
            let (number, least, most, extra_bits) = match (length, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if left < run.len() => (16, 3, 6, 2),
                _ => (length, 1, 1, 0),
            };
            let covered = left.min(most);
            symbols.push(Symbol { number, extra: covered - least, extra_bits });
            left -= covered;
        }
    }
    symbols
}
