//! The option `caching`: a word up to Cassandra 2.0, and a map from 2.1.

use super::Settings;
use crate::model::schema::{ColumnFamilyDef, OptionMap};

/// Each mode, with whether it caches keys and rows.
const MODES: [(&str, [bool; 2]); 4] =
    [("KEYS_ONLY", [true, false]), ("ALL", [true, true]), ("ROWS_ONLY", [false, true]), ("NONE", [false, false])];
pub const DEFAULT_MODE: &str = MODES[0].0;

pub fn normalize_mode(def: &mut ColumnFamilyDef) -> Result<(), String> {
    let caching = def.settings.caching.get_or_insert_with(|| DEFAULT_MODE.into());
    caching.make_ascii_uppercase();
    let names = MODES.map(|(name, _)| name);
    if !names.contains(&caching.as_str()) {
        return Err(format!("caching must be one of {}; found {caching:.50}", names.join(", ")));
    }
    Ok(())
}

impl Settings {
    /// Takes a map of `keys` and `rows_per_partition`.
    pub fn set_caching(&mut self, options: &OptionMap) {
        let is_cached = |key, default| options.get(key).map_or(default, |text| !text.eq_ignore_ascii_case("NONE"));
        let expected = [is_cached("keys", true), is_cached("rows_per_partition", false)];
        self.caching = MODES.iter().find(|(_, cached)| *cached == expected).map(|&(name, _)| name.into());
        self.cells_per_row_to_cache = options.get("rows_per_partition").filter(|text| is_count(text)).cloned();
    }

    /// Takes a mode, or a map in JSON.
    pub fn set_caching_text(&mut self, text: &str) {
        match serde_json::from_str(text) {
            Ok(options) => self.set_caching(&options),
            Err(_) => self.caching = Some(text.into()),
        }
    }

    /// The inverse of [`Self::set_caching`].
    pub fn get_caching_map(&self) -> OptionMap {
        let mode = MODES.iter().find(|(name, _)| Some(*name) == self.caching.as_deref());
        let [keys, rows] = mode.unwrap_or(&MODES[0]).1.map(|is_cached| if is_cached { "ALL" } else { "NONE" });
        let row_count = self.cells_per_row_to_cache.as_deref().filter(|text| rows == "ALL" && is_count(text));
        [("keys".into(), keys.into()), ("rows_per_partition".into(), row_count.unwrap_or(rows).into())].into()
    }
}

fn is_count(text: &str) -> bool {
    text.parse::<u32>().is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_keeps_its_row_count() {
        for (keys, rows, expected_mode) in
            [("ALL", "NONE", "KEYS_ONLY"), ("ALL", "10", "ALL"), ("NONE", "ALL", "ROWS_ONLY")]
        {
            let options = OptionMap::from([("keys".into(), keys.into()), ("rows_per_partition".into(), rows.into())]);
            let mut settings = Settings::default();
            settings.set_caching(&options);
            assert_eq!((settings.caching.as_deref(), settings.get_caching_map()), (Some(expected_mode), options));
        }
    }
}
