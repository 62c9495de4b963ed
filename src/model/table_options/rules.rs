//! Validation of the options that need more than a range.

use crate::model::schema::{ColumnFamilyDef, OptionMap};
use crate::model::{format_missing_class, simple_class_name};

type Result<T = ()> = std::result::Result<T, String>;

pub const DEFAULT_COMPACTION_STRATEGY: &str = "org.apache.cassandra.db.compaction.SizeTieredCompactionStrategy";
/// The 1.0 cli fails on a definition without one.
pub const DEFAULT_ROW_CACHE_PROVIDER: &str = "org.apache.cassandra.cache.ConcurrentLinkedHashCacheProvider";

const COMPACTION_PACKAGE: &str = "org.apache.cassandra.db.compaction.";
const COMPACTION_STRATEGIES: [&str; 4] = [
    "SizeTieredCompactionStrategy",
    "LeveledCompactionStrategy",
    "DateTieredCompactionStrategy",
    "TimeWindowCompactionStrategy",
];
const COMPRESSION_PACKAGE: &str = "org.apache.cassandra.io.compress.";
const COMPRESSORS: [&str; 3] = ["SnappyCompressor", "DeflateCompressor", "LZ4Compressor"];

pub fn check_compaction_thresholds(def: &mut ColumnFamilyDef) -> Result {
    let settings = def.with_default_options().settings;
    match settings.min_compaction_threshold.zip(settings.max_compaction_threshold) {
        Some((_, 0)) => Ok(()),
        Some((min @ ..2, _)) => Err(format!("the minimum compaction threshold must be at least 2, not {min}")),
        Some((min, max)) if min > max => {
            Err(format!("the minimum compaction threshold, {min}, is above the maximum, {max}"))
        }
        _ => Ok(()),
    }
}

pub fn check_bloom_filter(def: &mut ColumnFamilyDef) -> Result {
    if def.settings.bloom_filter_fp_chance == Some(0.0) {
        return Err("bloom_filter_fp_chance cannot be 0".into());
    }
    Ok(())
}

pub fn check_default_ttl(def: &mut ColumnFamilyDef) -> Result {
    if def.is_counter() && def.get_default_ttl() != 0 {
        return Err("a counter table cannot have a default_time_to_live".into());
    }
    Ok(())
}

pub fn check_table_id(def: &mut ColumnFamilyDef) -> Result {
    match &def.settings.table_id {
        Some(id) if uuid::Uuid::try_parse(id).is_err() => Err(format!("id must be a UUID; found {id:.50}")),
        _ => Ok(()),
    }
}

pub fn normalize_compaction_strategy(def: &mut ColumnFamilyDef) -> Result {
    let strategy = def.settings.compaction_strategy.get_or_insert_with(|| DEFAULT_COMPACTION_STRATEGY.into());
    *strategy = qualify_class_name("compaction strategy", strategy, COMPACTION_PACKAGE, &COMPACTION_STRATEGIES)?;
    Ok(())
}

pub fn normalize_compression(def: &mut ColumnFamilyDef) -> Result {
    let snappy = || OptionMap::from([("sstable_compression".into(), COMPRESSORS[0].into())]);
    let options = def.settings.compression_options.get_or_insert_with(snappy);
    let mut is_configured = false;
    for (option, value) in options.iter_mut() {
        match option.as_str() {
            "sstable_compression" | "class" if !value.is_empty() => {
                *value = qualify_class_name("compressor", value, COMPRESSION_PACKAGE, &COMPRESSORS)?;
                is_configured = true;
            }
            "chunk_length_kb" | "chunk_length_in_kb" if !value.parse::<u32>().is_ok_and(u32::is_power_of_two) => {
                return Err(format!("{option} must be a power of 2; found {value:.50}"));
            }
            "enabled" => is_configured = true,
            "sstable_compression" | "chunk_length_kb" | "crc_check_chance" => {}
            // From 3.0.
            "class" | "chunk_length_in_kb" | "lz4_compressor_type" | "lz4_high_compressor_level" => {}
            _ => return Err(format!("unknown compression option {option:.100}")),
        }
    }
    if !is_configured {
        options.clear();
    }
    Ok(())
}

fn qualify_class_name(class_kind: &str, class: &str, package: &str, known: &[&str]) -> Result<String> {
    let simple = simple_class_name(class, package);
    if !known.contains(&simple) {
        return Err(format!("{}; use one of {}", format_missing_class(class_kind, class, package), known.join(", ")));
    }
    Ok(format!("{package}{simple}"))
}
