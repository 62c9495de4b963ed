//! The smallest parts of a statement: keywords, symbols, names, numbers and quoted text.

use std::fmt::Write as _;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail};
use winnow::Parser;
use winnow::combinator::opt;
use winnow::error::EmptyError;
use winnow::token::{take, take_till, take_while};

pub fn is_word_letter(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '-')
}

/// What is left to read of a statement. A method that finds nothing takes nothing.
#[derive(Clone, Copy)]
pub struct Input<'a>(&'a str);

impl<'a> Input<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text)
    }

    fn token<T>(&mut self, parser: impl Parser<&'a str, T, EmptyError>) -> Option<T> {
        self.0 = self.0.trim_start();
        opt(parser).parse_next(&mut self.0).ok().flatten()
    }

    pub fn is_at_end(&self) -> bool {
        self.0.trim_start().is_empty()
    }

    pub fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.0).trim()
    }

    pub fn expected(&self, what: &str) -> anyhow::Error {
        match self.0.split_whitespace().next() {
            Some(found) => anyhow!("Syntax error: expected {what} at `{found:.30}`"),
            None => anyhow!("Syntax error: expected {what} at the end of the statement"),
        }
    }

    pub fn word(&mut self) -> Option<&'a str> {
        self.token(take_while(1.., is_word_letter))
    }

    /// Takes all of the words of `phrase`, in any case, or none.
    pub fn keywords(&mut self, phrase: &str) -> bool {
        let mut after = *self;
        let found =
            phrase.split(' ').all(|keyword| after.word().is_some_and(|word| word.eq_ignore_ascii_case(keyword)));
        if found {
            *self = after;
        }
        found
    }

    pub fn symbol(&mut self, symbol: &str) -> bool {
        self.token(symbol).is_some()
    }

    /// Requires a symbol or a keyword.
    pub fn require(&mut self, token: &str) -> Result<()> {
        let found = if token.starts_with(is_word_letter) { self.keywords(token) } else { self.symbol(token) };
        if found { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn number<N: FromStr>(&mut self, what: &str) -> Result<N> {
        let before = *self;
        self.text(what)?.parse().map_err(|_| before.expected(what))
    }

    /// A word, or quoted text.
    pub fn name(&mut self, what: &str) -> Result<String> {
        self.quoted_or(is_word_letter, what)
    }

    /// As [`Self::name`], but a word may also be a fraction, a host or a class.
    pub fn text(&mut self, what: &str) -> Result<String> {
        self.quoted_or(|letter| is_word_letter(letter) || matches!(letter, '.' | '+'), what)
    }

    fn quoted_or(&mut self, is_letter: fn(char) -> bool, what: &str) -> Result<String> {
        if self.symbol("'") {
            return unquote(&mut self.0);
        }
        self.token(take_while(1.., is_letter)).map(String::from).ok_or_else(|| self.expected(what))
    }

    /// The parameters of a type with their brackets, if any follow. The stock `show schema` does not quote them.
    pub fn type_parameters(&mut self) -> &'a str {
        let mut depth = 0;
        let length = self.0.find(|letter| {
            depth += i64::from(letter == '(') - i64::from(letter == ')');
            depth <= 0
        });
        let (parameters, rest) = self.0.split_at(length.filter(|&last| last > 0).map_or(0, |last| last + 1));
        self.0 = rest;
        parameters
    }
}

/// Reads up to the closing quote. The escapes are Java's, so `\u` gives a UTF-16 unit.
fn unquote(input: &mut &str) -> Result<String> {
    let mut units = Vec::new();
    loop {
        let plain: Result<_, EmptyError> = (take_till(0.., ['\'', '\\']), take(1_usize)).parse_next(input);
        let Ok((plain, mark)) = plain else { bail!("Syntax error: a quote is not closed") };
        units.extend(plain.encode_utf16());
        if mark == "'" {
            return String::from_utf16(&units).context("Syntax error: a \\u escape is half of a pair");
        }
        let mut letters = input.chars();
        let escaped = letters.next().context("Syntax error: a quote is not closed")?;
        *input = letters.as_str();
        let letter = match escaped {
            'u' => {
                let digits =
                    take_while::<_, _, EmptyError>(4, |digit: char| digit.is_ascii_hexdigit()).parse_next(input);
                let digits = digits.ok().context("Syntax error: \\u takes four hex digits")?;
                units.push(u16::from_str_radix(digits, 16)?);
                continue;
            }
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            other => other,
        };
        units.extend(&*letter.encode_utf16(&mut [0; 2]));
    }
}

/// Text in quotes, in printable ASCII, that reads back as it was.
pub fn quote(text: &str) -> String {
    let mut quoted = String::from("'");
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ (b'\'' | b'"' | b'\\' | b'\n' | b'\r' | b'\t')) => {
                quoted.extend(byte.escape_ascii().map(char::from))
            }
            Ok(byte @ b' '..=b'~') => quoted.push(byte.into()),
            _ => _ = write!(quoted, "\\u{unit:04X}"),
        }
    }
    quoted + "'"
}

/// Quotes text unless it is a plain word or number.
pub fn quote_if_needed(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii() && is_word_letter(letter));
    if is_plain { text.into() } else { quote(text) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn quoted_text_reads_back(text in r#"(?s)(.|['"\\\n\x1b;]){0,12}"#) {
            let quoted = quote(&text);
            prop_assert!(quoted.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
            let mut input = Input::new(&quoted);
            prop_assert_eq!(input.text("text").unwrap(), text);
            prop_assert!(input.is_at_end());
        }
    }
}
