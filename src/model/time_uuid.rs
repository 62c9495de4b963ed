//! Version 1 UUIDs, made to sort as `TimeUUIDType` does: by time, then by their last bytes, signed.

use uuid::{Builder, Uuid};

/// The 100 ns ticks from 1582 to 1970.
pub(super) const TICKS_TO_1970: i64 = 0x01b2_1dd2_1381_4000;
const MAX_TICKS: i64 = (1 << 60) - 1;

fn from_parts(micros: i64, extra_ticks: i64, tail: [u8; 8]) -> [u8; 16] {
    let ticks = micros.saturating_mul(10).saturating_add(TICKS_TO_1970 + extra_ticks).clamp(0, MAX_TICKS);
    let mut uuid = Builder::from_gregorian_timestamp(ticks.cast_unsigned(), 0, &[0; 6]).into_uuid().into_bytes();
    uuid[8..].copy_from_slice(&tail);
    uuid
}

pub fn least(micros: i64) -> [u8; 16] {
    from_parts(micros, 0, [0x80; 8])
}

pub fn greatest(micros: i64) -> [u8; 16] {
    from_parts(micros, 9, [0x7f; 8])
}

/// Those of one microsecond sort by the low 56 bits of their number.
pub fn numbered(micros: i64, number: u64) -> [u8; 16] {
    from_parts(micros, 0, (number << 8 >> 8).to_be_bytes().map(|byte| byte ^ 0x80))
}

pub fn micros(uuid: &[u8; 16]) -> i64 {
    let ticks = Uuid::from_bytes(*uuid).get_timestamp().map_or(0, |time| time.to_gregorian().0);
    (ticks.cast_signed() - TICKS_TO_1970).div_euclid(10)
}
