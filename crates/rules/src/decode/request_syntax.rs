//! The names and values that an HTTP request can contain.

use std::net::IpAddr;

use crate::model::gateway::RequestPart;

/// The reason that no request matches a name or an operand.
pub(super) struct Mismatch {
    pub(super) cause: &'static str,
    pub(super) help: &'static str,
}

/// How an operand is compared with a value of the request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Exact,
    Prefix,
    Suffix,
    Contains,
}

impl Operator {
    pub(super) fn matches(self, value: &str, operand: &str) -> bool {
        match self {
            Self::Exact => value == operand,
            Self::Prefix => value.starts_with(operand),
            Self::Suffix => value.ends_with(operand),
            Self::Contains => value.contains(operand),
        }
    }

    fn is_anchored_at_start(self) -> bool {
        matches!(self, Self::Exact | Self::Prefix)
    }

    /// Returns whether only a value that starts or ends with a space or a tab matches `operand`.
    fn requires_outer_space(self, operand: &str) -> bool {
        (self.is_anchored_at_start() && operand.starts_with([' ', '\t']))
            || (matches!(self, Self::Exact | Self::Suffix) && operand.ends_with([' ', '\t']))
    }
}

/// Checks the `name` of a header, a query parameter or a cookie. The other request parts have no name.
pub(super) fn check_name(part: RequestPart, name: &str) -> Result<(), Mismatch> {
    let is_plain_text = !name.is_empty() && name.trim() == name && !name.contains(char::is_control);
    match part {
        RequestPart::Header if name.is_empty() || !name.bytes().all(is_token_byte) => Err(Mismatch {
            cause: "no request has such a header",
            help: "write the name alone, in ASCII, without spaces or a colon",
        }),
        RequestPart::Query if !is_plain_text || name.contains(['=', '&']) || name.starts_with('?') => Err(Mismatch {
            cause: "it is not the name of a query parameter",
            help: "write the name alone, without surrounding spaces, `?`, `&` or `=`",
        }),
        RequestPart::Cookie if !is_plain_text || name.contains(['=', ';']) => Err(Mismatch {
            cause: "no request has such a cookie",
            help: "write the name alone, without surrounding spaces, `;` or `=`",
        }),
        _ => Ok(()),
    }
}

/// Returns whether `byte` is a `tchar` of RFC 9110.
fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte)
}

/// Checks an `operand` that is compared with the value of `part`.
pub(super) fn check_value(part: RequestPart, operator: Operator, operand: &str) -> Result<(), Mismatch> {
    let has_control_character = operand.contains(|character: char| character.is_ascii_control() && character != '\t');
    match part {
        RequestPart::ClientIp if !is_address_operand(operator, operand) => Err(Mismatch {
            cause: "no IP address matches it",
            help: "write one address, or match a range by a prefix such as `10.0.`",
        }),
        RequestPart::Host if has_control_character || operand.contains([' ', '\t', '/', '*']) => Err(Mismatch {
            cause: "no host matches it",
            help: "write the host without a scheme, a path, spaces or wildcards",
        }),
        RequestPart::Header if has_control_character || operator.requires_outer_space(operand) => Err(Mismatch {
            cause: "the value of a header has no surrounding spaces and no control characters",
            help: "remove them",
        }),
        RequestPart::Cookie if has_control_character || operand.contains(';') => {
            Err(Mismatch { cause: "the value of a cookie has no `;` and no control characters", help: "remove them" })
        }
        _ => Ok(()),
    }
}

fn is_address_operand(operator: Operator, operand: &str) -> bool {
    if operator == Operator::Exact {
        return operand.parse::<IpAddr>().is_ok();
    }
    operand.bytes().all(|byte| byte.is_ascii_hexdigit() || matches!(byte, b'.' | b':'))
}

/// Checks an `operand` that is compared with the path as plain text.
pub(super) fn check_path(operator: Operator, operand: &str) -> Result<(), Mismatch> {
    let matches_any_path = operand.is_empty() && operator != Operator::Exact;
    if operator.is_anchored_at_start() && !operand.starts_with('/') && !matches_any_path {
        return Err(Mismatch { cause: "every path starts with `/`", help: "start it with the slash" });
    }
    if operand.contains(['?', '#']) {
        return Err(Mismatch { cause: "a path excludes the query and the fragment", help: "end it before `?` or `#`" });
    }
    check_path_spaces(operator, operand)
}

/// Returns whether `operand` resembles a qualified Java name. Dubbo services that share a ServiceComb document match
/// `apiPath` against such names.
pub(super) fn is_qualified_java_name(operand: &str) -> bool {
    operand.contains('.') && operand.chars().all(|character| character.is_alphanumeric() || "._$".contains(character))
}

/// Checks an Ant `pattern`, in which `?` is a wildcard and the leading slash is optional.
pub(super) fn check_ant_pattern(pattern: &str) -> Result<(), Mismatch> {
    if pattern.starts_with("http://") || pattern.starts_with("https://") {
        return Err(Mismatch { cause: "a path excludes the scheme and the host", help: "write the path alone" });
    }
    check_path_spaces(Operator::Exact, pattern)
}

fn check_path_spaces(operator: Operator, operand: &str) -> Result<(), Mismatch> {
    if operator.requires_outer_space(operand) || operand.contains(char::is_control) {
        return Err(Mismatch {
            cause: "a path has no surrounding spaces and no control characters",
            help: "remove them",
        });
    }
    Ok(())
}
