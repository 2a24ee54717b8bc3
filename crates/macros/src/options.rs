//! Parses the attribute's arguments.

use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, LitStr, Path, Result, Token, parenthesized};

const EXPECTED_OPTIONS: &str =
    "a name in quotes, `args(..)`, `on_block = ..`, `fallback = ..`, `ignore = ..`, `inbound` or `blocking`";

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) resource_name: Option<LitStr>,
    pub(crate) args: Vec<Expr>,
    pub(crate) on_block: Option<Path>,
    pub(crate) fallback: Option<Path>,
    pub(crate) ignore: Option<Expr>,
    pub(crate) is_inbound: bool,
    /// The `blocking` keyword, whose span locates the error if the function is async.
    pub(crate) blocking: Option<Ident>,
}

impl Parse for Options {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let mut options = Self::default();
        let mut parsed_keys = Vec::new();
        while !input.is_empty() {
            if input.peek(LitStr) && options.resource_name.is_none() {
                options.resource_name = Some(parse_resource_name(input)?);
            } else {
                let key: Ident = input.parse()?;
                if parsed_keys.contains(&key) {
                    return Err(Error::new(key.span(), format!("`{key}` is given twice")));
                }
                options.parse_option(&key, input)?;
                parsed_keys.push(key);
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

impl Options {
    /// Parses the tokens that follow `key`, and stores the option.
    fn parse_option(&mut self, key: &Ident, input: ParseStream<'_>) -> Result<()> {
        match key.to_string().as_str() {
            "args" => {
                let list;
                parenthesized!(list in input);
                self.args = list.parse_terminated(Expr::parse, Token![,])?.into_iter().collect();
            }
            "on_block" => self.on_block = Some(parse_assigned_value(input)?),
            "fallback" => self.fallback = Some(parse_assigned_value(input)?),
            "ignore" => self.ignore = Some(parse_assigned_value(input)?),
            "inbound" => self.is_inbound = true,
            "blocking" => self.blocking = Some(key.clone()),
            _ => return Err(Error::new(key.span(), format!("expected {EXPECTED_OPTIONS}"))),
        }
        Ok(())
    }
}

fn parse_resource_name(input: ParseStream<'_>) -> Result<LitStr> {
    let name: LitStr = input.parse()?;
    if name.value().trim().is_empty() {
        return Err(Error::new(name.span(), "a resource's name cannot be blank"));
    }
    Ok(name)
}

/// Parses `= VALUE`.
fn parse_assigned_value<T: Parse>(input: ParseStream<'_>) -> Result<T> {
    input.parse::<Token![=]>()?;
    input.parse()
}
