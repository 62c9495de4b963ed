//! The table options, each declared once.
//!
//! An entry becomes a field of [`Settings`], stored under the same name, and a [`TableOption`] in
//! [`TABLE_OPTIONS`]. Validation, Thrift, CQL, the system tables, the cli and import iterate over
//! those. The calls after `=>` are methods of [`TableOption`]. An interface that an entry does not
//! name does not have the option.

mod caching;
mod descriptor;
mod rules;
mod value;

use serde::{Deserialize, Serialize};

pub use descriptor::{COLUMN_METADATA_POSITION, TableOption};
use rules::{DEFAULT_COMPACTION_STRATEGY, DEFAULT_ROW_CACHE_PROVIDER};
pub use rules::{check_compaction_thresholds, normalize_compaction_strategy};
use value::OptionField;
pub use value::{OptionType, OptionValue};

use super::cell::MAX_TTL_SECONDS;
use super::schema::{ColumnFamilyDef, OptionMap};

macro_rules! table_options {
    (@describe $name:ident: $type:ty, $def:ident => $field:expr, $($method:ident $arguments:tt)*) => {
        TableOption::new(
            stringify!($name),
            <$type>::TYPE,
            |$def| $field.to_value(),
            |$def, value| $field.assign(value),
        )$(.$method $arguments)*
    };
    (
        definition { $($field:ident: $field_type:ty => $($field_method:ident $field_arguments:tt)*;)* }
        settings { $($name:ident: $type:ty => $($method:ident $arguments:tt)*;)* }
    ) => {
        /// The options that may be unset. One that is `None` reads back as its default.
        #[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
        pub struct Settings {
            $(#[serde(skip_serializing_if = "Option::is_none")] pub $name: Option<$type>,)*
        }

        pub static TABLE_OPTIONS: &[TableOption] = &[
            $(table_options!(@describe $field: $field_type, def => def.$field, $($field_method $field_arguments)*),)*
            $(table_options!(@describe $name: $type, def => def.settings.$name, $($method $arguments)*),)*
        ];
    };
}

table_options! {
    // Fields of `ColumnFamilyDef` itself, which always have a value.
    definition {
        gc_grace_seconds: i32 => thrift(14) cql() system() cli_as(26, "gc_grace") describe(6, "GC grace seconds") help("The seconds for which a deletion is remembered");
        replicate_on_write: bool => thrift(24) cql() system() cli(32) describe(16, "Replicate on write");
    }
    settings {
        comment: String => thrift(8) default("") cql() system() cli(42);
        // The name of a column, which each interface handles with the other column names.
        key_alias: String => ;
        read_repair_chance: f64 => thrift(12) default("0.1") cli_range(0.0, 1.0) cql() system() cli(20) describe(10, "Read repair chance");
        dclocal_read_repair_chance: f64 => thrift(37) default("0") cli_range(0.0, 1.0) cql() system_as("local_read_repair_chance") cli(22) describe(12, "DC Local Read repair chance");
        min_compaction_threshold: i32 => thrift(17) default("4") rule(rules::check_compaction_thresholds) cql() system() cli(28) describe(8, "Compaction min/max thresholds");
        max_compaction_threshold: i32 => thrift(18) default("32") cql() system() cli(30);
        compaction_strategy: String => thrift(29) default(DEFAULT_COMPACTION_STRATEGY) rule(rules::normalize_compaction_strategy) cql_as("compaction_strategy_class") system_as("compaction_strategy_class") cli(34) describe(102, "Compaction Strategy");
        compaction_strategy_options: OptionMap => thrift(30) default("{}") cql() system() cli(40) describe(104, "Compaction Strategy Options");
        compression_options: OptionMap => thrift(32) rule(rules::normalize_compression) cql_as("compression") cql_alias("compression_parameters") system_as("compression_parameters") cli(102) describe(106, "Compression Options");
        bloom_filter_fp_chance: f64 => thrift(33) rule(rules::check_bloom_filter) cql() system() cli(38) describe(20, "Bloom Filter FP chance");
        caching: String => thrift(34) default(caching::DEFAULT_MODE) rule(caching::normalize_mode) cql() system() cli(36) describe(18, "Caching");
        populate_io_cache_on_flush: bool => thrift(38) default("false") cql() system() cli(24) describe(14, "Populate IO Cache on flush");
        // From 2.0.
        default_time_to_live: i32 => thrift(40) range(0.0, MAX_TTL_SECONDS as f64) rule(rules::check_default_ttl) cql() system() cli(27) describe(13, "Default time to live") help("The TTL in seconds of a column that is written without one");
        memtable_flush_period_in_ms: i32 => thrift(39) range(0.0, i32::MAX as f64) cql() system() cli(43);
        index_interval: i32 => thrift(41) range(0.0, i32::MAX as f64) cql() system() cli(44);
        speculative_retry: String => thrift(42) cql() system() cli(45);
        // From 2.1. CQL has the first in the map of `caching`.
        cells_per_row_to_cache: String => thrift(44) cli(46);
        min_index_interval: i32 => thrift(45) range(0.0, i32::MAX as f64) cql() system() cli(47);
        max_index_interval: i32 => thrift(46) range(0.0, i32::MAX as f64) cql() system() cli(48);
        // From 3.0.
        crc_check_chance: f64 => range(0.0, 1.0) cql() system();
        // Drivers would decode a system column of this name as a map of blobs, which 2.2 does not have.
        extensions: OptionMap => cql();
        // From 3.8.
        cdc: bool => cql() system();
        // Of 2.1.13 and later. It is `cf_id` in the system table.
        table_id: String => rule(rules::check_table_id) cql_as("id");
        // Of 0.7 to 1.0.
        row_cache_size: f64 => thrift(9) cql2_ignored() cli_as(2, "rows_cached") describe(2, "Row cache size");
        key_cache_size: f64 => thrift(11) cql2_ignored() cli_as(10, "keys_cached") describe(4, "Key cache size");
        row_cache_save_period_in_seconds: i32 => thrift(19) cql2_ignored() cli_as(4, "row_cache_save_period");
        key_cache_save_period_in_seconds: i32 => thrift(20) cql2_ignored() cli_as(12, "key_cache_save_period");
        memtable_flush_after_mins: i32 => thrift(21) cql2_ignored() cli_as(18, "memtable_flush_after");
        memtable_throughput_in_mb: i32 => thrift(22) cql2_ignored() cli_as(16, "memtable_throughput");
        memtable_operations_in_millions: f64 => thrift(23) cql2_ignored() cli_as(14, "memtable_operations");
        merge_shards_chance: f64 => thrift(25);
        row_cache_provider: String => thrift(27) default(DEFAULT_ROW_CACHE_PROVIDER) cql2_ignored() cli(8);
        row_cache_keys_to_save: i32 => thrift(31) cli(6);
    }
}

impl ColumnFamilyDef {
    /// Returns the TTL in seconds of a cell that is written without one, or 0 if such a cell does not expire.
    #[inline]
    pub fn get_default_ttl(&self) -> u32 {
        self.settings.default_time_to_live.map_or(0, i32::cast_unsigned)
    }

    /// Returns a copy in which every unset option that has a default is set to it.
    pub fn with_default_options(&self) -> Self {
        let mut def = self.clone();
        for option in TABLE_OPTIONS {
            if let Some(value) = option.get_value_or_default(self) {
                option.set_value(&mut def, value);
            }
        }
        def
    }
}

/// The options that a `CfDef` cannot carry, and that only CQL sets.
pub fn get_cql_only_options() -> impl Iterator<Item = &'static TableOption> {
    TABLE_OPTIONS.iter().filter(|option| option.thrift_id.is_none() && option.cql_name.is_some())
}
