//! How many replicas a call must reach.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Consistency {
    Any,
    #[default]
    One,
    Two,
    Three,
    Quorum,
    All,
    LocalQuorum,
    EachQuorum,
    Serial,
    LocalSerial,
    LocalOne,
}

impl Consistency {
    /// In the order of the native protocol's codes.
    pub const ALL: [Self; 11] = {
        use Consistency::*;
        [Any, One, Two, Three, Quorum, All, LocalQuorum, EachQuorum, Serial, LocalSerial, LocalOne]
    };

    pub fn name(self) -> &'static str {
        [
            "ANY",
            "ONE",
            "TWO",
            "THREE",
            "QUORUM",
            "ALL",
            "LOCAL_QUORUM",
            "EACH_QUORUM",
            "SERIAL",
            "LOCAL_SERIAL",
            "LOCAL_ONE",
        ][self as usize]
    }

    pub fn is_serial(self) -> bool {
        matches!(self, Self::Serial | Self::LocalSerial)
    }

    pub fn without_serial(self) -> Self {
        match self {
            Self::Serial => Self::Quorum,
            Self::LocalSerial => Self::LocalQuorum,
            other => other,
        }
    }

    /// The level for a read that a write at this one needs.
    pub fn for_reading(self) -> Self {
        match self {
            Self::Any => Self::One,
            Self::EachQuorum => Self::LocalQuorum,
            other => other,
        }
    }
}
