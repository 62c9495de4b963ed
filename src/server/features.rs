//! The error for a setting whose Cargo feature is disabled.

#[derive(Debug, thiserror::Error)]
#[error("{setting} requires the Cargo feature `{feature}`, which is disabled in this build of ilion")]
pub struct DisabledFeature {
    pub setting: &'static str,
    pub feature: &'static str,
}
