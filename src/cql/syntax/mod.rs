//! What the parsers of the two dialects share: a cursor over tokens, with limits and errors.

mod lexer;

use std::fmt::Display;
use std::str::FromStr;

pub use self::lexer::{Kind, Token};
use crate::bail_invalid;
use crate::db::{Consistency, DbError, Operator, Result};

pub const MAX_STATEMENT_BYTES: usize = 8 << 20;
pub const MAX_NESTING: usize = 32;
/// The native protocol counts them in 16 bits.
const MAX_MARKERS: usize = u16::MAX as usize;

pub const OPERATORS: [(&str, Operator); 5] = {
    use Operator::*;
    [("=", Equal), (">=", AtLeast), (">", Above), ("<=", AtMost), ("<", Below)]
};

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    pub next: Token<'a>,
    rest: &'a str,
    depth: usize,
    /// How many bind markers have been taken.
    pub markers: usize,
    /// Whether `timestamp` names TimestampType, as from 2.0, and not DateType.
    pub has_timestamp_type: bool,
}

/// A table's name, with its keyspace if the statement gives one.
#[derive(Debug, Clone)]
pub struct TableName {
    pub keyspace: Option<String>,
    pub name: String,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut rest = text;
        Self { text, next: Token::take(&mut rest), rest, depth: 0, markers: 0, has_timestamp_type: false }
    }

    /// Parses a text that is one statement. Returns its number of bind markers too.
    pub fn parse_whole<T>(text: &'a str, statement: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, usize)> {
        if text.len() > MAX_STATEMENT_BYTES {
            bail_invalid!("a statement may have at most {} MiB; bind large values instead", MAX_STATEMENT_BYTES >> 20);
        }
        let mut tokens = Self::new(text);
        let parsed = statement(&mut tokens)?;
        while tokens.eat(";") {}
        tokens.of_kind(&[Kind::End], "the end of the statement")?;
        Ok((parsed, tokens.markers))
    }

    pub fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.next, Token::take(&mut self.rest))
    }

    /// The token after the next.
    pub fn second(&self) -> Token<'a> {
        Token::take(&mut { self.rest })
    }

    /// Where the next token starts.
    pub fn offset(&self) -> usize {
        self.next.source.as_ptr().addr() - self.text.as_ptr().addr()
    }

    /// Takes these keywords and symbols, which spaces separate, if they are all next.
    pub fn eat(&mut self, words: &str) -> bool {
        let mut words = words.split(' ');
        if !words.next().is_some_and(|first| self.next.is(first)) {
            return false;
        }
        let mut rest = self.rest;
        let is_whole = words.all(|word| Token::take(&mut rest).is(word));
        if is_whole {
            (self.next, self.rest) = (Token::take(&mut rest), rest);
        }
        is_whole
    }

    pub fn expect(&mut self, words: &str) -> Result<()> {
        words.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { Err(self.expected(word)) })
    }

    /// Takes the first of the choices that is next.
    pub fn choose<T: Clone>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(words, _)| self.eat(words)).map(|(_, choice)| choice.clone())
    }

    pub fn of_kind(&mut self, kinds: &[Kind], what: &str) -> Result<Token<'a>> {
        if kinds.contains(&self.next.kind) { Ok(self.advance()) } else { Err(self.expected(what)) }
    }

    pub fn integer<T: FromStr>(&mut self) -> Result<T> {
        let number =
            Some(self.next).filter(|token| token.kind == Kind::Integer).and_then(|token| token.source.parse().ok());
        number.ok_or_else(|| self.expected("a whole number in range")).inspect(|_| _ = self.advance())
    }

    pub fn operator(&mut self) -> Option<Operator> {
        self.choose(&OPERATORS)
    }

    pub fn parse_consistency(&mut self) -> Result<Consistency> {
        let mut levels = Consistency::ALL.into_iter().filter(|level| !level.is_serial());
        levels.find(|level| self.eat(level.name())).ok_or_else(|| self.expected("a consistency level"))
    }

    pub fn eat_keyspace(&mut self) -> bool {
        self.eat("KEYSPACE") || self.eat("SCHEMA")
    }

    pub fn eat_table(&mut self) -> bool {
        self.eat("TABLE") || self.eat("COLUMNFAMILY")
    }

    pub fn table_name(&mut self, part: impl Fn(&mut Self) -> Result<String>) -> Result<TableName> {
        let first = part(self)?;
        Ok(match self.eat(".") {
            true => TableName { keyspace: Some(first), name: part(self)? },
            false => TableName { keyspace: None, name: first },
        })
    }

    /// One or more.
    pub fn separated<T>(&mut self, by: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(by) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// None or more with commas between, and then `close`.
    pub fn until<T>(&mut self, close: &str, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.next.is(close) { Vec::new() } else { self.separated(",", item)? };
        self.expect(close).map(|()| items)
    }

    /// One or more in parentheses.
    pub fn enclosed<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let items = self.separated(",", item)?;
        self.expect(")").map(|()| items)
    }

    /// What follows `words`, if they are next.
    pub fn after<T>(&mut self, words: &str, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        self.eat(words).then(|| item(self)).transpose()
    }

    /// Every rule that can contain itself goes through here.
    pub fn nested<T>(&mut self, item: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return Err(self.error(format_args!("this nests deeper than the limit of {MAX_NESTING}")));
        }
        self.depth += 1;
        item(self).inspect(|_| self.depth -= 1)
    }

    /// The number of a bind marker that has just been taken.
    pub fn count_marker(&mut self) -> Result<usize> {
        if self.markers == MAX_MARKERS {
            return Err(self.error(format_args!("there are more bind markers than the limit of {MAX_MARKERS}")));
        }
        self.markers += 1;
        Ok(self.markers - 1)
    }

    pub fn expected(&self, what: &str) -> DbError {
        self.error(format_args!("expected {what}, but found {}", self.next))
    }

    /// An error at the next token. As in Cassandra, lines count from 1 and columns from 0.
    pub fn error(&self, cause: impl Display) -> DbError {
        let before = &self.text[..self.offset()];
        let column = before.chars().rev().take_while(|&c| c != '\n').count();
        DbError::Syntax(format!("line {}:{column} {cause}", line_at(self.text, self.offset())))
    }
}

pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text[..offset].matches('\n').count()
}

impl TableName {
    /// Its own keyspace, or else the implied one.
    pub fn keyspace_or<'a>(&'a self, implied: Option<&'a str>) -> Result<&'a str> {
        let missing = || bail_invalid!("no keyspace has been specified: USE one, or write keyspace.{:.100}", self.name);
        self.keyspace.as_deref().or(implied).map_or_else(missing, Ok)
    }
}
