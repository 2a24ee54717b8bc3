//! Evaluates Spring's profile expressions, such as `prod & !(eu | us)`.

/// Bounds the recursion depth of the parser.
const MAX_TOKENS: usize = 256;

/// Returns whether `expression` matches `active_profiles`, or `None` if it is malformed. A comma is equivalent to `|`.
pub(crate) fn evaluate_expression(expression: &str, active_profiles: &[String]) -> Option<bool> {
    let mut spaced_expression = expression.replace(',', "|");
    for operator in ["(", ")", "!", "&", "|"] {
        spaced_expression = spaced_expression.replace(operator, &format!(" {operator} "));
    }
    let tokens: Vec<_> = spaced_expression.split_whitespace().collect();
    if tokens.len() > MAX_TOKENS {
        return None;
    }
    let mut parser = Parser { tokens: &tokens, active_profiles };
    let is_match = parser.evaluate_disjunction()?;
    parser.tokens.is_empty().then_some(is_match)
}

/// A recursive descent parser that evaluates the expression while it parses.
struct Parser<'a> {
    /// The tokens that have not been consumed yet.
    tokens: &'a [&'a str],
    active_profiles: &'a [String],
}

impl Parser<'_> {
    fn evaluate_disjunction(&mut self) -> Option<bool> {
        let mut is_match = self.evaluate_conjunction()?;
        while self.consume_token("|") {
            is_match |= self.evaluate_conjunction()?;
        }
        Some(is_match)
    }

    fn evaluate_conjunction(&mut self) -> Option<bool> {
        let mut is_match = self.evaluate_operand()?;
        while self.consume_token("&") {
            is_match &= self.evaluate_operand()?;
        }
        Some(is_match)
    }

    fn evaluate_operand(&mut self) -> Option<bool> {
        match *self.tokens.split_off_first()? {
            "!" => Some(!self.evaluate_operand()?),
            "(" => {
                let is_match = self.evaluate_disjunction()?;
                self.consume_token(")").then_some(is_match)
            }
            ")" | "&" | "|" => None,
            profile => Some(self.active_profiles.iter().any(|active_profile| active_profile == profile)),
        }
    }

    /// Consumes the next token if it equals `expected`, and returns whether it did.
    fn consume_token(&mut self, expected: &str) -> bool {
        let is_expected = self.tokens.first() == Some(&expected);
        if is_expected {
            self.tokens = &self.tokens[1..];
        }
        is_expected
    }
}
