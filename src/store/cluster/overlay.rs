//! Predicts what a row will hold once a mutation is applied, for the maintenance of indexes.

use super::stored::Stored;
use crate::model::cell::Cell;
use crate::model::ordered::ByteRange;
use crate::store::{CellVersion, Result, RowBuilder, RowMutation, VersionVisitor};

fn find_cell<'a>(cells: &'a [Stored], name: &[u8]) -> Option<&'a Stored> {
    cells.binary_search_by(|cell| cell.name[..].cmp(name)).ok().map(|index| &cells[index])
}

/// Passes the live cells to `visit` until it returns false, and returns false in that case. `stored` are the row's
/// cells in `byte_range`. It passes both cells of a tie that involves a TTL, since either may be the one that lasts,
/// unless the new one has the same value for at least as long.
pub(super) fn visit_overlaid(
    stored: &[Stored],
    mutation: &RowMutation,
    byte_range: &ByteRange,
    reversed: bool,
    now: i64,
    visit: &mut VersionVisitor<'_>,
) -> Result<bool> {
    let mut written = Vec::new();
    RowMutation::slice_of(&mut [mutation].into_iter(), byte_range, false, now, &mut |name, cell| {
        written.push(Stored::new(name, cell));
        true
    })?;
    let mut builder = RowBuilder::default();
    for cell in stored {
        builder.put([&[], &cell.name], &cell.original_name, cell.stamp, cell.ttl, Some(&cell.value));
    }
    let before = (!builder.is_empty()).then(|| builder.finish()).transpose()?;
    let mut visit_winner = |name: &[u8], winner: &Cell<'_>| match (find_cell(stored, name), find_cell(&written, name)) {
        (Some(old), Some(new)) if old.stamp.timestamp == new.stamp.timestamp && (old.ttl, new.ttl) != (0, 0) => {
            let is_covered = old.value == new.value && old.get_expiry() <= new.get_expiry();
            (is_covered || visit(name, &old.cell(), old.arrival.get_version()))
                & visit(name, &new.cell(), CellVersion::PENDING)
        }
        (Some(old), new) if new.is_none_or(|new| new.cell() != *winner) => {
            visit(name, winner, old.arrival.get_version())
        }
        _ => visit(name, winner, CellVersion::PENDING),
    };
    RowMutation::slice_of(&mut before.iter().chain([mutation]), byte_range, reversed, now, &mut visit_winner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::cell::Stamp;
    use crate::store::cluster::stored::Arrival;

    /// Each cell is a timestamp, a TTL and a value.
    fn list_versions(old: (i64, u32, u8), new: (i64, u32, u8)) -> Vec<CellVersion> {
        let get_stamp = |timestamp| Stamp { timestamp, local_write_time: 100 };
        let cell = Cell { stamp: get_stamp(old.0), ttl: old.1, value: Some(&[old.2]), original_name: &[] };
        let stored = Stored { arrival: Arrival::new(7), ..Stored::new(b"n", &cell) };
        let (mut builder, value, mut versions) = (RowBuilder::default(), [new.2], Vec::new());
        builder.put([&[], b"n"], &[], get_stamp(new.0), new.1, Some(&value));
        visit_overlaid(&[stored], &builder.finish().unwrap(), &ByteRange::all(), false, 100, &mut |_, _, version| {
            versions.push(version);
            false
        })
        .unwrap();
        versions
    }

    #[test]
    fn the_winner_keeps_its_version_and_a_tie_with_a_ttl_gives_both() {
        let (old, new) = (CellVersion(7), CellVersion::PENDING);
        assert_eq!(list_versions((1, 0, 9), (2, 0, 1)), [new]);
        assert_eq!(list_versions((2, 5, 1), (1, 5, 9)), [old]);
        assert_eq!(list_versions((1, 0, 9), (1, 0, 1)), [old]);
        assert_eq!(list_versions((1, 0, 9), (1, 0, 9)), [new]);
        assert_eq!(list_versions((1, 5, 9), (1, 6, 1)), [old, new]);
        assert_eq!(list_versions((1, 0, 1), (1, 6, 9)), [old, new]);
        assert_eq!(list_versions((1, 5, 9), (1, 5, 9)), [new]);
        assert_eq!(list_versions((1, 6, 9), (1, 5, 9)), [old, new]);
    }
}
