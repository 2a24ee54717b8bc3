//! Parses JSON from jsonc-parser's tokens. Its own parser is not used, because it cannot enforce a value budget.

use std::borrow::Cow;

use jsonc_parser::errors::{ParseError as ScanError, ParseErrorKind};
use jsonc_parser::tokens::Token;
use jsonc_parser::{ParseStringErrorKind, Scanner, ScannerOptions};

use crate::span::Span;
use crate::syntax::budget::ValueBudget;
use crate::syntax::error::{ParseError, create_syntax_error, create_truncation_error};
use crate::syntax::format::Format;
use crate::syntax::tree::{JsonExtension, Member, Node, Tree, Value};

const SCANNER_OPTIONS: ScannerOptions = ScannerOptions {
    allow_single_quoted_strings: true,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

pub(super) fn parse_document(text: &str) -> Result<Tree<'_>, ParseError> {
    let scanner = Scanner::new(text, &SCANNER_OPTIONS);
    let mut parser = Parser { text, scanner, budget: ValueBudget::default(), extensions: Vec::new() };
    if text.starts_with('\u{feff}') {
        parser.record_extension("a byte order mark", Span::default());
    }
    let root = match parser.read_token()? {
        Some(first_token) => Some(parser.parse_value(first_token, 0)?),
        None => None,
    };
    if !matches!(parser.read_token(), Ok(None)) {
        let trailing_text = root.as_ref().map_or(text, |root| &text[root.span.end()..]).trim_start();
        let message = "there is text after the end of the JSON; remove it, or put all rules in one array";
        return Err(create_syntax_error(message, Span::empty_at(text.len() - trailing_text.len())));
    }
    Ok(Tree { root, json_extensions: parser.extensions })
}

struct Parser<'a> {
    text: &'a str,
    scanner: Scanner<'a>,
    budget: ValueBudget,
    extensions: Vec<JsonExtension>,
}

impl<'a> Parser<'a> {
    fn token_span(&self) -> Span {
        Span::new(self.scanner.token_start()..self.scanner.token_end())
    }

    fn record_extension(&mut self, description: &'static str, span: Span) {
        if !self.extensions.iter().any(|extension| extension.description == description) {
            self.extensions.push(JsonExtension { description, span });
        }
    }

    /// Returns the next token that is not a comment, or `None` at the end of the text.
    fn read_token(&mut self) -> Result<Option<Token<'a>>, ParseError> {
        loop {
            match self.scanner.scan().map_err(|error| self.convert_scan_error(&error))? {
                Some(Token::CommentLine(_) | Token::CommentBlock(_)) => {
                    self.record_extension("comments", self.token_span());
                }
                Some(token @ Token::String(_)) if self.text.as_bytes()[self.scanner.token_start()] == b'\'' => {
                    self.record_extension("single quotes", self.token_span());
                    return Ok(Some(token));
                }
                token => return Ok(token),
            }
        }
    }

    fn read_required_token(&mut self) -> Result<Token<'a>, ParseError> {
        self.read_token()?.ok_or_else(|| create_truncation_error(Format::Json, self.text))
    }

    fn parse_value(&mut self, first_token: Token<'a>, depth: usize) -> Result<Node<'a>, ParseError> {
        let first_span = self.token_span();
        self.budget.charge_values(1, depth, first_span)?;
        let value = match first_token {
            Token::Null => Value::Null,
            Token::String(text) => Value::Text(text),
            Token::Number(_) | Token::Boolean(_) => Value::Bare(Cow::Borrowed(&self.text[first_span.range()])),
            Token::OpenBracket => Value::List(self.parse_elements(b']', depth + 1, Self::parse_value)?),
            Token::OpenBrace => Value::Map(self.parse_elements(b'}', depth + 1, Self::parse_member)?),
            Token::Word(_) => return Err(self.create_unexpected_token_error("a value (a string needs quotes)")),
            _ => return Err(self.create_unexpected_token_error("a value")),
        };
        Ok(Node { value, span: first_span.extend_to(self.token_span()) })
    }

    fn parse_member(&mut self, key_token: Token<'a>, depth: usize) -> Result<Member<'a>, ParseError> {
        let key_span = self.token_span();
        let key = match key_token {
            Token::String(key) => key,
            Token::Word(key) => {
                self.record_extension("keys without quotes", key_span);
                Cow::Borrowed(key)
            }
            _ => return Err(self.create_unexpected_token_error("a key")),
        };
        if !matches!(self.read_required_token()?, Token::Colon) {
            return Err(self.create_unexpected_token_error("`:`"));
        }
        let value_token = self.read_required_token()?;
        Ok(Member { key, key_span, node: self.parse_value(value_token, depth)? })
    }

    /// Parses comma-separated elements up to and including `closing_delimiter`.
    fn parse_elements<T>(
        &mut self,
        closing_delimiter: u8,
        depth: usize,
        parse_element: impl Fn(&mut Self, Token<'a>, usize) -> Result<T, ParseError>,
    ) -> Result<Vec<T>, ParseError> {
        let is_closing_token = |token: &Token| {
            matches!((token, closing_delimiter), (Token::CloseBracket, b']') | (Token::CloseBrace, b'}'))
        };
        let mut elements = Vec::with_capacity(8);
        let mut token = self.read_required_token()?;
        while !is_closing_token(&token) {
            elements.push(parse_element(self, token, depth)?);
            token = self.read_required_token()?;
            if matches!(token, Token::Comma) {
                let comma_span = self.token_span();
                token = self.read_required_token()?;
                if is_closing_token(&token) {
                    self.record_extension("a trailing comma", comma_span);
                }
            } else if !is_closing_token(&token) {
                let expected = format!("`,` or `{}`", char::from(closing_delimiter));
                return Err(self.create_unexpected_token_error(&expected));
            }
        }
        if elements.len() < elements.capacity() * 3 / 4 {
            elements.shrink_to_fit();
        }
        Ok(elements)
    }

    fn create_unexpected_token_error(&self, expected: &str) -> ParseError {
        let span = self.token_span();
        let token_text = &self.text[span.range()];
        let is_truncated_keyword =
            token_text.starts_with(char::is_alphabetic) && span.end() == self.text.len() && span.start() > 0;
        if is_truncated_keyword {
            return create_truncation_error(Format::Json, self.text);
        }
        create_syntax_error(format!("expected {expected}, found {}", describe_token(token_text)), span)
    }

    fn convert_scan_error(&self, error: &ScanError) -> ParseError {
        let offset = self.text.floor_char_boundary(error.range().start);
        let Some(character) = self.text[offset..].chars().next() else {
            return create_truncation_error(Format::Json, self.text);
        };
        let message = match (error.kind(), character) {
            (ParseErrorKind::String(ParseStringErrorKind::UnterminatedStringLiteral), _)
            | (ParseErrorKind::UnterminatedCommentBlock, _) => return create_truncation_error(Format::Json, self.text),
            (ParseErrorKind::String(ParseStringErrorKind::UnexpectedControlCharacter), _) => {
                "a string contains a line break or a tab; is its closing quote missing?".to_owned()
            }
            (ParseErrorKind::String(_), _) => r"a string has an invalid escape; write a backslash as `\\`".to_owned(),
            (_, '#') => "`#` does not start a comment in JSON; use `//`".to_owned(),
            (_, '“' | '”' | '‘' | '’') => "this is a typographic quote; use `\"`".to_owned(),
            (_, '！'..='～') => "this is a full-width character; use its ASCII equivalent".to_owned(),
            (ParseErrorKind::UnexpectedToken, _) => {
                "unexpected character; if it is part of a string, add quotes".to_owned()
            }
            (other, _) => other.to_string().to_lowercase(),
        };
        create_syntax_error(message, Span::new(offset..offset + character.len_utf8()))
    }
}

/// Returns the category of the token `token_text`. Only punctuation is quoted.
fn describe_token(token_text: &str) -> String {
    match token_text.chars().next() {
        Some(punctuation @ ('[' | ']' | '{' | '}' | ':' | ',')) => format!("`{punctuation}`"),
        Some('"' | '\'') => "a string".to_owned(),
        _ => "unquoted text".to_owned(),
    }
}
