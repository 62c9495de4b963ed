//! The tokens of both dialects.

use std::borrow::Cow;
use std::fmt;

use winnow::Parser;
use winnow::ascii::{Caseless, digit0, digit1, hex_digit0, multispace1};
use winnow::combinator::{alt, not, opt, repeat};
use winnow::error::EmptyError;
use winnow::stream::AsChar;
use winnow::token::{one_of, take_till, take_until, take_while};

type Lexed<T> = Result<T, EmptyError>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Word,
    /// A name in double quotes.
    Quoted,
    /// A string in single quotes, or between `$$` and `$$`.
    Text,
    Integer,
    Float,
    Uuid,
    Hex,
    Symbol,
    /// What starts no token. No rule takes it, so it ends in a syntax error.
    Stray,
    End,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// As written, with any quotes.
    pub source: &'a str,
}

impl<'a> Token<'a> {
    /// Takes the next token, and the blanks and comments before it.
    pub fn take(input: &mut &'a str) -> Self {
        let _blanks_may_be_absent: Lexed<()> = repeat(0.., blank).parse_next(input);
        let start = *input;
        let (kind, source) = kind.with_taken().parse_next(input).unwrap_or_else(|EmptyError| {
            *input = "";
            (if start.is_empty() { Kind::End } else { Kind::Stray }, start)
        });
        Self { kind, source }
    }

    /// Without quotes.
    pub fn text(&self) -> Cow<'a, str> {
        if !matches!(self.kind, Kind::Quoted | Kind::Text) {
            return self.source.into();
        }
        if self.source.starts_with('$') {
            return self.source[2..self.source.len() - 2].into();
        }
        let (quote, inner) = (&self.source[..1], &self.source[1..self.source.len() - 1]);
        if inner.contains(quote) { inner.replace(&quote.repeat(2), quote).into() } else { inner.into() }
    }

    /// Whether it is this keyword, in any case, or this symbol.
    pub fn is(&self, expected: &str) -> bool {
        matches!(self.kind, Kind::Word | Kind::Symbol) && self.source.eq_ignore_ascii_case(expected)
    }
}

impl fmt::Display for Token<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::End => write!(f, "the end"),
            Kind::Stray if self.source.starts_with(['\'', '"']) => write!(f, "a quote that is never closed"),
            Kind::Stray if self.source.starts_with("/*") => write!(f, "a comment that is never closed"),
            Kind::Stray => {
                let stray = self.source.chars().next().unwrap_or_default();
                write!(f, "the character {stray:?} (U+{:04X})", u32::from(stray))
            }
            // It may be a password.
            Kind::Text => write!(f, "a string"),
            _ => write!(f, "'{:.50}'", self.source),
        }
    }
}

fn blank(input: &mut &str) -> Lexed<()> {
    let line_comment = (alt(("--", "//")), take_till(0.., ['\n', '\r']));
    alt((multispace1.void(), line_comment.void(), ("/*", take_until(0.., "*/"), "*/").void())).parse_next(input)
}

fn kind(input: &mut &str) -> Lexed<Kind> {
    let hex = |count| take_while(count, AsChar::is_hex_digit);
    let word_rest = take_while(0.., |c: char| c.is_ascii_alphanumeric() || c == '_');
    alt((
        (hex(8), '-', hex(4), '-', hex(4), '-', hex(4), '-', hex(12)).value(Kind::Uuid),
        (one_of(AsChar::is_alpha), word_rest).value(Kind::Word),
        (Caseless("0x"), hex_digit0).value(Kind::Hex),
        number,
        quoted('\'').value(Kind::Text),
        ("$$", take_until(0.., "$$"), "$$").value(Kind::Text),
        quoted('"').value(Kind::Quoted),
        alt(("<=", ">=", "!=", "..")).value(Kind::Symbol),
        one_of(b"()[]{}<>=,;.:*+-?").value(Kind::Symbol),
    ))
    .parse_next(input)
}

fn number(input: &mut &str) -> Lexed<Kind> {
    (opt('-'), digit1).parse_next(input)?;
    // Two dots are CQL 2's range.
    let fraction = opt(('.', not('.'), digit0)).parse_next(input)?;
    let exponent = opt((one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1)).parse_next(input)?;
    Ok(if fraction.is_some() || exponent.is_some() { Kind::Float } else { Kind::Integer })
}

/// A doubled quote stands for one, so the whole reads as several quoted parts in a row.
fn quoted<'a>(quote: char) -> impl Parser<&'a str, (), EmptyError> {
    move |input: &mut &'a str| repeat(1.., (quote, take_till(0.., quote), quote).void()).parse_next(input)
}
