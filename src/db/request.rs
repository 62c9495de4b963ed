//! The parts of a request as a client sent them: borrowed, and not yet checked.

#[derive(Debug, Clone, Copy, Default)]
pub struct Column<'a> {
    pub name: &'a [u8],
    pub value: Option<&'a [u8]>,
    pub timestamp: Option<i64>,
    pub ttl: Option<i32>,
}

/// A column family, and perhaps a super column and a column in it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Path<'a> {
    /// `None` is the session's.
    pub keyspace: Option<&'a str>,
    pub family: &'a str,
    pub super_column: Option<&'a [u8]>,
    pub column: Option<&'a [u8]>,
}

/// Both ends are included, and an empty one is open.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bounds<'a> {
    pub start: &'a [u8],
    pub finish: &'a [u8],
}

#[derive(Debug, Clone, Copy)]
pub struct Slice<'a> {
    pub bounds: Bounds<'a>,
    pub reversed: bool,
    pub count: i32,
}

impl Slice<'_> {
    pub fn all() -> Self {
        Self { bounds: Bounds::default(), reversed: false, count: i32::MAX }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Predicate<'a> {
    pub names: Option<Vec<&'a [u8]>>,
    pub slice: Option<Slice<'a>>,
}

impl<'a> From<Slice<'a>> for Predicate<'a> {
    fn from(slice: Slice<'a>) -> Self {
        Self { names: None, slice: Some(slice) }
    }
}

#[derive(Debug, Clone, Default)]
pub struct KeyRange<'a> {
    pub start_key: Option<&'a [u8]>,
    pub end_key: Option<&'a [u8]>,
    pub start_token: Option<&'a str>,
    pub end_token: Option<&'a str>,
    pub count: i32,
    pub filter: Vec<Expression<'a>>,
}

impl KeyRange<'_> {
    pub fn all() -> Self {
        Self { start_key: Some(&[]), end_key: Some(&[]), count: i32::MAX, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Expression<'a> {
    pub column: &'a [u8],
    pub operator: Operator,
    pub value: &'a [u8],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Equal,
    AtLeast,
    Above,
    AtMost,
    Below,
}

impl Operator {
    /// Given how the stored value compares with the one asked for.
    #[inline]
    pub fn is_met_by(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::AtLeast => order.is_ge(),
            Self::Above => order.is_gt(),
            Self::AtMost => order.is_le(),
            Self::Below => order.is_lt(),
        }
    }
}
