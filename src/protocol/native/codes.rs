//! The codes and flags in the bodies of frames, for the server and the client.

pub mod error_code {
    pub const SERVER_ERROR: i32 = 0x0000;
    pub const PROTOCOL_ERROR: i32 = 0x000a;
    pub const BAD_CREDENTIALS: i32 = 0x0100;
    pub const UNAVAILABLE: i32 = 0x1000;
    pub const OVERLOADED: i32 = 0x1001;
    pub const WRITE_TIMEOUT: i32 = 0x1100;
    pub const READ_TIMEOUT: i32 = 0x1200;
    pub const SYNTAX_ERROR: i32 = 0x2000;
    pub const UNAUTHORIZED: i32 = 0x2100;
    pub const INVALID: i32 = 0x2200;
    pub const CONFIGURATION_ERROR: i32 = 0x2300;
    pub const ALREADY_EXISTS: i32 = 0x2400;
    pub const UNPREPARED: i32 = 0x2500;
}

pub mod query_flag {
    pub const VALUES: u8 = 1;
    /// The server ignores it: a client would use the metadata from the time of preparing, and misread a table that
    /// has changed since.
    pub const SKIP_METADATA: u8 = 2;
    pub const PAGE_SIZE: u8 = 4;
    pub const PAGING_STATE: u8 = 8;
    pub const SERIAL: u8 = 0x10;
    pub const TIMESTAMP: u8 = 0x20;
    pub const NAMES: u8 = 0x40;
}

pub mod result_kind {
    pub const VOID: i32 = 1;
    pub const ROWS: i32 = 2;
    pub const SET_KEYSPACE: i32 = 3;
    pub const PREPARED: i32 = 4;
    pub const SCHEMA_CHANGE: i32 = 5;
}

pub mod metadata_flag {
    pub const GLOBAL_TABLES_SPEC: i32 = 1;
    pub const HAS_MORE_PAGES: i32 = 2;
    pub const NO_METADATA: i32 = 4;
}
