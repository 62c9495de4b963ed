//! The commands of the binary.

#[cfg_attr(not(feature = "tools"), expect(dead_code, reason = "only `SchemaLoader` uses the shell"))]
pub mod cli;
#[cfg(feature = "tools")]
pub mod hash_password;
#[cfg(feature = "tools")]
pub mod import_export;
#[cfg(feature = "tools")]
pub mod multicall;
#[cfg(feature = "tools")]
pub mod nodetool;
pub mod rig;
pub mod serve;
#[cfg(feature = "tools")]
pub mod stress;
#[cfg(feature = "tools")]
pub mod verify;
