//! A bloom filter of decorated keys. Each id touches one cache line; about 1% of absent ids pass.

use twox_hash::XxHash3_64;

const BITS_PER_ROW: usize = 10;
const LINE_BYTES: usize = 64;
const PROBES: u32 = 6;

pub fn hash(row: &[u8]) -> u64 {
    XxHash3_64::oneshot(row)
}

/// The byte and bit of each probe.
fn probes(hash: u64, filter_bytes: usize) -> impl Iterator<Item = (usize, u8)> {
    let line = (((hash >> 32) * (filter_bytes / LINE_BYTES) as u64) >> 32) as usize;
    let bits = hash.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..PROBES).map(move |probe| {
        let bit = (bits >> (10 + 9 * probe)) as usize % (LINE_BYTES * 8);
        (line * LINE_BYTES + bit / 8, 1 << (bit % 8))
    })
}

/// A filter that is filled incrementally.
pub struct RowFilter(Vec<u8>);

impl RowFilter {
    pub fn with_capacity(row_count: usize) -> Self {
        Self(vec![0; (row_count.max(1) * BITS_PER_ROW).div_ceil(8).next_multiple_of(LINE_BYTES)])
    }

    pub fn insert(&mut self, row: &[u8]) {
        self.insert_hash(hash(row));
    }

    fn insert_hash(&mut self, hash: u64) {
        probes(hash, self.0.len()).for_each(|(byte, bit)| self.0[byte] |= bit);
    }

    pub fn may_contain(&self, row: &[u8]) -> bool {
        may_hold(&self.0, hash(row))
    }
}

pub fn build(hashes: &[u64]) -> Vec<u8> {
    let mut filter = RowFilter::with_capacity(hashes.len());
    hashes.iter().for_each(|&hash| filter.insert_hash(hash));
    filter.0
}

pub fn may_hold(filter: &[u8], hash: u64) -> bool {
    probes(hash, filter.len()).all(|(byte, bit)| filter.get(byte).is_none_or(|bits| bits & bit != 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn holds_every_row_and_few_others() {
        let hashes = |rows: std::ops::Range<u32>| rows.map(|row| hash(&row.to_be_bytes())).collect::<Vec<_>>();
        let filter = build(&hashes(0..5000));
        assert!(hashes(0..5000).iter().all(|&row| may_hold(&filter, row)));
        assert!(hashes(5000..105_000).iter().filter(|&&row| may_hold(&filter, row)).count() < 1500);
    }
}
