//! Regular expressions with Java's matching semantics.

use std::sync::Arc;

use fancy_regex::{CompileError, Expr, Regex, RegexBuilder};

use crate::limits::{MAX_BACKTRACKS, MAX_COMPILED_PATTERN_BYTES, MAX_PATTERN_BYTES};

/// A compiled regular expression of a rule. See [`RuleSet::pattern`](crate::RuleSet::pattern).
#[derive(Clone, Debug)]
pub struct Pattern(Arc<CompiledPattern>);

#[derive(Debug)]
struct CompiledPattern {
    regex: Regex,
    required_literals: Vec<String>,
}

impl Pattern {
    pub(crate) fn compile(java_source: &str) -> Result<Self, PatternError> {
        if java_source.len() > MAX_PATTERN_BYTES {
            return Err(PatternError::TooLarge);
        }
        let source = translate_java_escapes(java_source);
        // Parse the source alone first, because `a)(b` would become well-formed inside the anchoring group.
        let tree = Expr::parse_tree(&source).map_err(PatternError::from_regex_error)?;
        let mut required_literals = vec![String::new()];
        collect_literals(&tree.expr, &mut required_literals);
        required_literals.retain(|literal| !literal.is_empty());
        // The line break terminates a trailing comment, which the source can have if it sets `(?x)`.
        let regex = RegexBuilder::new(&format!("\\A(?:{source}(?x)\n)\\z"))
            .backtrack_limit(MAX_BACKTRACKS)
            .delegate_size_limit(MAX_COMPILED_PATTERN_BYTES)
            .build()
            .map_err(PatternError::from_regex_error)?;
        Ok(Self(Arc::new(CompiledPattern { regex, required_literals })))
    }

    /// Returns whether the pattern matches all of `text`.
    ///
    /// An input that exhausts the backtrack limit counts as a match, so that a crafted name cannot bypass a rule.
    pub fn matches(&self, text: &str) -> bool {
        self.0.regex.is_match(text).unwrap_or(true)
    }

    /// Returns literal substrings that every match contains, such as `/users/` for `/users/\d+`. There may be none.
    pub fn extract_required_literals(&self) -> impl Iterator<Item = &str> {
        self.0.required_literals.iter().map(String::as_str)
    }
}

/// Appends the literal text of `expression` to the last of `literals`, and starts a new literal at every other
/// construct.
fn collect_literals(expression: &Expr, literals: &mut Vec<String>) {
    match expression {
        Expr::Literal { val: text, casei: false } => {
            if let Some(literal) = literals.last_mut() {
                literal.push_str(text);
            }
        }
        Expr::Concat(children) => {
            for child in children {
                collect_literals(child, literals);
            }
        }
        Expr::Group(child) => collect_literals(child, literals),
        _ => literals.push(String::new()),
    }
}

#[derive(Debug)]
pub(crate) enum PatternError {
    TooLarge,
    Malformed(String),
}

impl PatternError {
    fn from_regex_error(error: fancy_regex::Error) -> Self {
        match error {
            fancy_regex::Error::ParseError(_, cause) => Self::Malformed(cause.to_string()),
            fancy_regex::Error::CompileError(cause) => Self::from_compile_error(*cause),
            other => Self::Malformed(other.to_string()),
        }
    }

    fn from_compile_error(error: CompileError) -> Self {
        match error {
            CompileError::InnerError(inner) if inner.size_limit().is_some() => Self::TooLarge,
            CompileError::InnerError(inner) => {
                let message = inner.syntax_error().map_or_else(|| inner.to_string(), ToString::to_string);
                // The last line states the cause. The lines above it quote the translated pattern.
                Self::Malformed(message.lines().last().unwrap_or_default().replace("error: ", ""))
            }
            other => Self::Malformed(other.to_string()),
        }
    }
}

/// Maps Java's class escapes, without the backslash, to POSIX class names. These classes are ASCII-only in Java, but
/// Unicode-aware or unknown in Rust.
const ASCII_CLASSES: &[(&str, &str)] = &[
    ("d", "digit"),
    ("w", "word"),
    ("s", "space"),
    ("p{Alnum}", "alnum"),
    ("p{Alpha}", "alpha"),
    ("p{Blank}", "blank"),
    ("p{Cntrl}", "cntrl"),
    ("p{Digit}", "digit"),
    ("p{Graph}", "graph"),
    ("p{Lower}", "lower"),
    ("p{Print}", "print"),
    ("p{Punct}", "punct"),
    ("p{Space}", "space"),
    ("p{Upper}", "upper"),
    ("p{XDigit}", "xdigit"),
];

/// Rewrites the escapes of `java_source` that have a different meaning in Rust's syntax.
fn translate_java_escapes(java_source: &str) -> String {
    let mut output = String::with_capacity(java_source.len());
    let mut remaining = java_source;
    while let Some((before_backslash, escape)) = remaining.split_once('\\') {
        output.push_str(before_backslash);
        remaining = translate_escape(escape, &mut output);
    }
    output + remaining
}

/// Translates the escape at the start of `input`, which follows a backslash, and returns the remaining input.
fn translate_escape<'a>(input: &'a str, output: &mut String) -> &'a str {
    let mut characters = input.chars();
    let Some(escaped) = characters.next() else {
        output.push('\\');
        return input;
    };
    let remaining = characters.as_str();
    let negation = if escaped.is_ascii_uppercase() { "^" } else { "" };
    for (java_escape, posix_name) in ASCII_CLASSES {
        if let Some(suffix) = java_escape.strip_prefix(escaped.to_ascii_lowercase())
            && let Some(after_class) = remaining.strip_prefix(suffix)
        {
            output.push_str(&format!("[[:{negation}{posix_name}:]]"));
            return after_class;
        }
    }
    match escaped {
        'Q' => {
            let (quoted, after_quote) = remaining.split_once(r"\E").unwrap_or((remaining, ""));
            // A hexadecimal escape is also literal inside a character class and under `(?x)`.
            output.extend(quoted.chars().map(|character| format!(r"\x{{{:x}}}", u32::from(character))));
            return after_quote;
        }
        'h' | 'H' => output.extend(["[", negation, r"\t\x{180e}\p{Zs}", "]"]),
        'v' | 'V' => output.extend(["[", negation, r"\n-\r\x{85}\x{2028}\x{2029}", "]"]),
        '<' | '>' => output.push(escaped),
        _ => output.extend(['\\', escaped]),
    }
    remaining
}
