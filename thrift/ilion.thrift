// ilion's own calls, on the same port and with the same logins as Cassandra's API.

include "cassandra.thrift"

/** A value, a counter, or with neither a tombstone. */
struct ExactCell {
  1: required binary name,
  2: optional binary super_column,
  3: optional binary value,
  /** A scan returns the total, and a write adds this amount. A counter has none of the fields below. */
  4: optional i64 counter,
  5: optional i64 timestamp,
  /** The original TTL. The table's default does not apply. */
  6: optional i32 ttl,
  /** The Unix second of the expiry or of the deletion. If absent, the TTL or the grace period starts now. */
  7: optional i64 local_deletion_time,
}

/** The deletion of a row, a super column or a range. Its bounds are encoded names (docs/storage-format.md). */
struct RangeTombstone {
  /** Inclusive. */
  1: required binary start_name,
  /** Exclusive. If absent, the range extends to the end of the row. */
  2: optional binary end_name,
  3: required i64 timestamp,
  4: optional i64 local_deletion_time,
}

union ExactEntry {
  1: ExactCell cell,
  2: RangeTombstone range_tombstone,
}

struct ExactRow {
  1: required binary key,
  2: required list<ExactEntry> entries,
}

struct ScanPosition {
  1: required binary key,
  2: required binary encoded_name,
}

struct ExactPage {
  1: required list<ExactRow> rows,
  /** Absent on the last page. */
  2: optional ScanPosition next_position,
}

service Ilion extends cassandra.Cassandra {
  /**
   * What `ilion nodetool` uses in place of JMX. The command and the report are the JSON forms of
   * `Command` and `Report` in src/db/admin.rs, and may change between releases.
   */
  string ilion_admin(1: required string command)
    throws (1: cassandra.InvalidRequestException ire)

  // `ilion import` and `ilion export` use the next four calls.

  /** Whether the data is in a cluster, which shows no tombstones and has no views. */
  bool ilion_is_gateway()

  /** Writes the entries with their own expiry and deletion times. It is otherwise like batch_mutate. */
  void ilion_write_exact(1: required string keyspace, 2: required string column_family,
                         3: required list<ExactRow> rows, 4: required cassandra.ConsistencyLevel consistency_level)
    throws (1: cassandra.InvalidRequestException ire, 2: cassandra.UnavailableException ue,
            3: cassandra.TimedOutException te)

  /**
   * Returns about max_bytes of entries in ring order, from `position` or else from the first row. An expired
   * value is a tombstone. A counter table has only its totals. With use_view, it reads the connection's view.
   */
  ExactPage ilion_scan_exact(1: required string keyspace, 2: required string column_family,
                             3: optional ScanPosition position, 4: required i32 max_bytes, 5: required bool use_view,
                             6: required cassandra.ConsistencyLevel consistency_level)
    throws (1: cassandra.InvalidRequestException ire, 2: cassandra.UnavailableException ue,
            3: cassandra.TimedOutException te)

  /**
   * Pins these tables, each named KEYSPACE.FAMILY, as they are at one moment, until the connection closes or
   * opens another view. Returns the schema version of that moment.
   */
  string ilion_open_view(1: required list<string> tables)
    throws (1: cassandra.InvalidRequestException ire)

  // The calls below are stable. They need a server started with --test-controls.

  /** Keeps all data, the schema and the clock's offset, in place of any checkpoint of that name. */
  void ilion_checkpoint(1: required string name)
    throws (1: cassandra.InvalidRequestException ire)

  /** Puts everything back as it was at the checkpoint, which can be used again. */
  void ilion_rollback(1: required string name)
    throws (1: cassandra.InvalidRequestException ire)

  /** Moves the clock by which cells expire forward. */
  void ilion_advance_clock(1: required i64 seconds)
    throws (1: cassandra.InvalidRequestException ire)
}
