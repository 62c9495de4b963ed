//! Cuts text into statements, as it arrives.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::syntax::is_word_letter;

/// These need no semicolon, when they have a line to themselves.
const WHOLE_LINES: [&str; 4] = ["?", "help", "exit", "quit"];

/// One statement, on one line, without its comments and its semicolon.
#[derive(Debug, PartialEq, Eq)]
pub struct Source {
    /// Where it starts.
    pub line: usize,
    pub text: String,
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
enum LexerState {
    #[default]
    Code,
    Quotes,
    /// In quotes, after a backslash.
    Escape,
    LineComment,
    BlockComment,
}

#[derive(Default)]
pub struct Splitter {
    state: LexerState,
    previous: Option<char>,
    lines_ended: usize,
    is_indent: bool,
    comment_line: usize,
    start_line: usize,
    text: String,
    ready: VecDeque<Source>,
}

impl Splitter {
    pub fn push(&mut self, text: &str) {
        for letter in text.chars() {
            match (self.previous.replace(letter), letter) {
                (Some('\r'), '\n') => {}
                (_, '\r' | '\n') => self.end_line(),
                (_, ' ' | '\t') if self.is_indent => {}
                (previous, _) => self.take(previous, letter),
            }
        }
    }

    pub fn pop(&mut self) -> Option<Source> {
        self.ready.pop_front()
    }

    pub fn is_inside_statement(&self) -> bool {
        !self.text.is_empty() || self.state == LexerState::BlockComment
    }

    /// The last statement needs no semicolon. An open comment is left in it, for the parser to refuse.
    fn finish(&mut self) {
        if self.state == LexerState::BlockComment {
            self.start_line = self.comment_line;
            self.text = "/*".into();
        }
        self.end_statement();
    }

    fn take(&mut self, previous: Option<char>, letter: char) {
        self.is_indent = false;
        match (self.state, previous, letter) {
            (LexerState::BlockComment, Some('*'), '/') => self.switch(LexerState::Code),
            (LexerState::LineComment | LexerState::BlockComment, ..) => {}
            (LexerState::Code, _, ';') => self.end_statement(),
            // A name may have hyphens in it.
            (LexerState::Code, Some('-'), '-') if !self.text[..self.text.len() - 1].ends_with(is_word_letter) => {
                self.start_comment(LexerState::LineComment);
            }
            (LexerState::Code, Some('/'), '*') => self.start_comment(LexerState::BlockComment),
            (LexerState::Code, ..) if self.text.is_empty() && (letter.is_whitespace() || letter == '\u{feff}') => {}
            (state, ..) => {
                if self.text.is_empty() {
                    self.start_line = self.lines_ended + 1;
                }
                self.text.push(letter);
                self.state = match (state, letter) {
                    (LexerState::Code, '\'') | (LexerState::Escape, _) => LexerState::Quotes,
                    (LexerState::Quotes, '\'') => LexerState::Code,
                    (LexerState::Quotes, '\\') => LexerState::Escape,
                    _ => state,
                };
            }
        }
    }

    /// Forgets the last letter, so that `/*/` is no whole comment and `*/*` starts none.
    fn switch(&mut self, state: LexerState) {
        self.state = state;
        self.previous = None;
    }

    fn start_comment(&mut self, state: LexerState) {
        self.text.pop();
        self.separate();
        self.comment_line = self.lines_ended + 1;
        self.switch(state);
    }

    /// As in the stock shell, lines are trimmed and joined by a space, inside quotes too.
    fn end_line(&mut self) {
        self.lines_ended += 1;
        self.is_indent = true;
        self.state = match self.state {
            LexerState::LineComment => LexerState::Code,
            LexerState::Escape => LexerState::Quotes,
            state => state,
        };
        if WHOLE_LINES.iter().any(|whole| self.text.trim_end().eq_ignore_ascii_case(whole)) {
            self.end_statement();
        }
        self.separate();
    }

    fn separate(&mut self) {
        self.text.truncate(self.text.trim_end().len());
        if !self.text.is_empty() {
            self.text.push(' ');
        }
    }

    fn end_statement(&mut self) {
        let mut text = std::mem::take(&mut self.text);
        text.truncate(text.trim_end().len());
        if !text.is_empty() {
            self.ready.push_back(Source { line: self.start_line, text });
        }
    }
}

/// The statements of a file or a pipe: UTF-8, or UTF-16 with a byte-order mark.
pub struct Script {
    /// `None` after its end.
    text: Option<Box<dyn BufRead>>,
    splitter: Splitter,
}

impl Script {
    pub fn new(input: impl Read + 'static) -> Self {
        let text = DecodeReaderBytesBuilder::new().encoding(Some(UTF_8)).bom_override(true).build(input);
        Self { text: Some(Box::new(BufReader::new(text))), splitter: Splitter::default() }
    }

    pub fn next_statement(&mut self) -> io::Result<Option<Source>> {
        while self.splitter.ready.is_empty()
            && let Some(text) = &mut self.text
        {
            let mut line = String::new();
            if text.read_line(&mut line)? == 0 {
                self.splitter.finish();
                self.text = None;
            }
            self.splitter.push(&line);
        }
        Ok(self.splitter.pop())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(bytes: &[u8]) -> Vec<String> {
        let mut script = Script::new(io::Cursor::new(bytes.to_vec()));
        let statements = std::iter::from_fn(|| script.next_statement().unwrap());
        statements.map(|Source { line, text }| format!("{line}:{text}")).collect()
    }

    #[test]
    fn statements_keep_their_lines_however_the_file_is_saved() {
        let script = "-- it's;\na; b\n  c; /*/ ;\n */d--e /**/f -- g\n;;\n'é; -- /* \\' \n  h';\n?\nlast";
        let expected = ["2:a", "2:b c", "4:d--e f", r"6:'é; -- /* \' h'", "8:?", "9:last"];
        assert_eq!(split(script.as_bytes()), expected);
        assert_eq!(split(script.replace('\n', "\r").as_bytes()), expected);
        let windows = format!("\u{feff}{}", script.replace('\n', "\r\n"));
        assert_eq!(split(windows.as_bytes()), expected);
        for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
            assert_eq!(split(&windows.encode_utf16().flat_map(bytes_of).collect::<Vec<_>>()), expected);
        }
    }

    #[test]
    fn an_open_comment_does_not_end_the_statement_before_it() {
        assert_eq!(split(b"del a[b]\n/* [c];"), ["2:/*"]);
    }
}
