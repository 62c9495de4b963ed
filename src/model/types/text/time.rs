//! Dates, and the UUIDs that are made from them. As in Java, dates are in the machine's time zone.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use uuid::Uuid;

use crate::model::time_uuid::TICKS_TO_1970;

/// The value of `SimpleDateType` for 1970-01-01.
pub const EPOCH_DAY: i64 = 1 << 31;
pub const MILLIS_PER_DAY: i64 = 86_400_000;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// A day past the year 9999 is given as its number.
pub fn format_day(day: u32) -> String {
    let start = Timestamp::from_millisecond((i64::from(day) - EPOCH_DAY) * MILLIS_PER_DAY);
    start.map_or_else(|_| day.to_string(), |start| TimeZone::UTC.to_datetime(start).date().to_string())
}

/// Takes an ISO date, or the stored number.
pub fn parse_day(text: &str) -> Option<u32> {
    if let Ok(day) = text.parse() {
        return Some(day);
    }
    let start = TimeZone::UTC.to_timestamp(Date::strptime("%Y-%m-%d", text).ok()?.into()).ok()?;
    (start.as_millisecond() / MILLIS_PER_DAY + EPOCH_DAY).try_into().ok()
}

pub fn format_time_of_day(nanos: i64) -> String {
    let seconds = nanos / NANOS_PER_SECOND;
    format!("{:02}:{:02}:{:02}.{:09}", seconds / 3600, seconds / 60 % 60, seconds % 60, nanos % NANOS_PER_SECOND)
}

/// Takes `hh:mm:ss[.fffffffff]`, or nanoseconds since midnight.
pub fn parse_time_of_day(text: &str) -> Option<i64> {
    let parse_clock_time = || {
        let time = jiff::civil::Time::strptime("%H:%M:%S%.f", text).ok()?;
        time.duration_since(jiff::civil::Time::MIN).as_nanos().try_into().ok()
    };
    text.parse().ok().or_else(parse_clock_time).filter(|nanos| (0..MILLIS_PER_DAY * 1_000_000).contains(nanos))
}

/// Whole seconds only. A time past the year 9999 is given in milliseconds.
pub fn date_text(millis: i64) -> String {
    match Timestamp::from_millisecond(millis) {
        Ok(time) => time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S%z").to_string(),
        Err(_) => millis.to_string(),
    }
}

pub fn format_utc_millis(millis: i64) -> String {
    let time = Timestamp::from_millisecond(millis);
    time.map_or_else(|_| millis.to_string(), |time| time.strftime("%Y-%m-%d %H:%M:%S%.3fZ").to_string())
}

/// Milliseconds since 1970.
pub fn millis(text: &str) -> Option<i64> {
    if text.eq_ignore_ascii_case("now") {
        return Some(Timestamp::now().as_millisecond());
    }
    if let Ok(millis) = text.parse() {
        return Some(millis);
    }
    let text = &with_two_digits(text);
    // ISO 8601 has no offset without a time, but Cassandra does.
    let pieces = match text.split_at_checked("2000-01-01".len()) {
        Some((date, offset)) if offset.starts_with(['+', '-', 'Z']) => &format!("{date}T00:00{offset}"),
        _ => text,
    };
    let pieces = Pieces::parse(pieces).ok()?;
    let zone = pieces.to_numeric_offset().map_or_else(TimeZone::system, TimeZone::fixed);
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    Some(zone.to_timestamp(local).ok()?.as_millisecond())
}

/// Java reads `2011-2-3 4:05` too. A fraction of a second stays as it is.
fn with_two_digits(text: &str) -> String {
    let (fields, rest) = text.split_at(text.find(['.', ',']).unwrap_or(text.len()));
    let pad = |field: &str| {
        let is_short = field.bytes().filter(u8::is_ascii_digit).count() == 1;
        format!("{}{field}", if is_short { "0" } else { "" })
    };
    fields.split_inclusive(|c: char| !c.is_ascii_digit()).map(pad).collect::<String>() + rest
}

/// A new version 1 UUID, for any time that [`millis`] reads.
pub fn new_uuid(time: &str) -> Option<Uuid> {
    // The low bit marks a node that is no network address.
    let mut node: [u8; 6] = std::array::from_fn(|_| fastrand::u8(..));
    node[0] |= 1;
    if time.eq_ignore_ascii_case("now") {
        return Some(Uuid::now_v1(&node));
    }
    let ticks = u64::try_from(millis(time)?.checked_mul(10_000)?.checked_add(TICKS_TO_1970)?).ok()?;
    (ticks < 1 << 60).then(|| Uuid::new_v1(uuid::Timestamp::from_gregorian_time(ticks, fastrand::u16(..)), &node))
}
