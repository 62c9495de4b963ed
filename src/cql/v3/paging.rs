//! The state that a client hands back for its next page. The server keeps none, so it also holds
//! after a restart.

use crate::bail_invalid;
use crate::db::{Position, Result};
use crate::model::ordered;

const VERSION: u8 = 1;

/// `left` is what remains of the query's limit.
pub fn encode(last: &Position, left: usize) -> Vec<u8> {
    let numbers = [left, last.key_number, last.range_number, last.key.len()];
    let numbers = numbers.map(|number| u32::try_from(number).unwrap_or(u32::MAX).to_be_bytes());
    [&[VERSION], numbers.as_flattened(), &last.key, &last.clustering_prefix].concat()
}

pub fn decode(state: &[u8]) -> Result<(Position, usize)> {
    let parse = || {
        let (numbers, rest) = state.strip_prefix(&[VERSION])?.split_first_chunk::<16>()?;
        let [left, key_number, range_number, key_length] =
            std::array::from_fn(|index| u32::from_be_bytes(numbers.as_chunks().0[index]) as usize);
        let (key, clustering_prefix) = rest.split_at_checked(key_length)?;
        let left = if left == u32::MAX as usize { usize::MAX } else { left };
        (left > 0).then(|| {
            (
                Position {
                    key_number,
                    range_number,
                    key: ordered::to_small_bytes(key),
                    clustering_prefix: ordered::to_small_bytes(clustering_prefix),
                },
                left,
            )
        })
    };
    parse().map_or_else(|| bail_invalid!("this paging state is not one that this server gave"), Ok)
}
