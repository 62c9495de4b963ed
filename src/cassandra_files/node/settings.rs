//! A table's options, in the form that Cassandra 1.2 has them.

use super::stored_schema::StoredTable;
use super::system_table::SystemRow;
use crate::model::schema::OptionMap;
use crate::model::table_options::{check_compaction_thresholds, normalize_compaction_strategy};

impl StoredTable {
    /// Reads the columns that have the same name and type from 1.1 to 3.11.
    pub fn read_common_settings(&mut self, row: &SystemRow) -> Result<(), String> {
        let definition = &mut self.schema.definition;
        definition.gc_grace_seconds = row.get_i32("gc_grace_seconds")?.unwrap_or(definition.gc_grace_seconds);
        let settings = &mut definition.settings;
        settings.comment = row.get_text("comment");
        settings.read_repair_chance = row.get_f64("read_repair_chance")?;
        settings.bloom_filter_fp_chance = row.get_f64("bloom_filter_fp_chance")?;
        settings.default_time_to_live = row.get_i32("default_time_to_live")?.filter(|&ttl| ttl != 0);
        settings.memtable_flush_period_in_ms = row.get_i32("memtable_flush_period_in_ms")?;
        settings.index_interval = row.get_i32("index_interval")?;
        settings.min_index_interval = row.get_i32("min_index_interval")?;
        settings.max_index_interval = row.get_i32("max_index_interval")?;
        settings.speculative_retry = row.get_text("speculative_retry");
        settings.crc_check_chance = row.get_f64("crc_check_chance")?.filter(|&chance| chance != 1.0);
        Ok(())
    }

    /// Moves the tuning settings that ilion would reject to `omitted_settings`.
    pub fn normalize_settings(&mut self) {
        let mut checked_definition = self.schema.definition.clone();
        let is_counter = self.schema.definition.is_counter();
        let settings = &mut self.schema.definition.settings;
        // Early releases accept it on a counter table, where it has no effect.
        let ignored_ttl = settings.default_time_to_live.take_if(|_| is_counter);
        self.omitted_settings.extend(ignored_ttl.map(|ttl| format!("default_time_to_live = {ttl}")));
        // Up to 1.1, zero selects the default.
        settings.bloom_filter_fp_chance.take_if(|chance| *chance == 0.0);

        if normalize_compaction_strategy(&mut checked_definition).is_err() {
            settings.compaction_strategy_options = None;
            let class = settings.compaction_strategy.take();
            self.omitted_settings.extend(class.map(|class| format!("compaction strategy {class}")));
        }
        if let Err(reason) = check_compaction_thresholds(&mut checked_definition) {
            (settings.min_compaction_threshold, settings.max_compaction_threshold) = (None, None);
            self.omitted_settings.push(format!("compaction thresholds ({reason})"));
        }

        let stored_options = settings.compression_options.replace(OptionMap::new()).unwrap_or_default();
        if stored_options.get("enabled").is_some_and(|value| value.eq_ignore_ascii_case("false")) {
            return;
        }
        for (option, value) in stored_options {
            let option = match option.as_str() {
                "class" | "sstable_compression" => "sstable_compression",
                "chunk_length_in_kb" | "chunk_length_kb" => "chunk_length_kb",
                "crc_check_chance" => "crc_check_chance",
                "enabled" => continue,
                _ => {
                    self.omitted_settings.push(format!("compression option {option} = {value}"));
                    continue;
                }
            };
            settings.compression_options.get_or_insert_default().insert(option.into(), value);
        }
    }
}
