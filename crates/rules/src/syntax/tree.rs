//! The format-independent tree that the parsers produce.

use std::borrow::Cow;

use crate::span::Span;

/// The key under which fastjson writes the Java class of a rule. The XML parser stores element names under it too.
pub(crate) const CLASS_KEY: &str = "@type";

/// A parsed document.
pub(crate) struct Tree<'a> {
    /// The root value, or `None` if the document is empty.
    pub(crate) root: Option<Node<'a>>,
    /// The first use of each JSON extension in the document.
    pub(crate) json_extensions: Vec<JsonExtension>,
}

impl<'a> Tree<'a> {
    pub(super) fn from_root(root: Option<Node<'a>>) -> Self {
        Self { root, json_extensions: Vec::new() }
    }
}

/// A use of non-standard syntax that Java's JSON parser rejects.
pub(crate) struct JsonExtension {
    /// A noun phrase for messages, such as `a trailing comma`.
    pub(crate) description: &'static str,
    pub(crate) span: Span,
}

/// A value and its location in the document.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node<'a> {
    /// The parsed value.
    pub value: Value<'a>,
    /// The bytes that the value occupies.
    pub span: Span,
}

/// The value of a [`Node`].
///
/// The parsers leave scalars as strings, because only the type of the field determines whether `010` is a number.
/// Decoding converts them later.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value<'a> {
    /// `null`, or an omitted value.
    #[default]
    Null,
    /// An unquoted scalar.
    Bare(Cow<'a, str>),
    /// A quoted scalar, or a scalar that was converted for a string field.
    Text(Cow<'a, str>),
    /// A scalar that was converted for a boolean field.
    Bool(bool),
    /// A scalar that was converted for a numeric field.
    Number(Number),
    /// The items of a list.
    List(Vec<Node<'a>>),
    /// The members of a map in document order, including duplicate keys.
    Map(Vec<Member<'a>>),
}

impl Value<'_> {
    pub(crate) fn from_number(number: impl Into<serde_json::Number>) -> Self {
        Self::Number(Number(number.into()))
    }
}

/// The content of [`Value::Number`]. It is opaque, because only decoding creates numbers: the parsers do not.
#[derive(Clone, Debug, PartialEq)]
pub struct Number(pub(crate) serde_json::Number);

/// A key and its value in a map.
#[derive(Clone, Debug, PartialEq)]
pub struct Member<'a> {
    /// The key, without quotes or escapes.
    pub key: Cow<'a, str>,
    /// The bytes that the key occupies.
    pub key_span: Span,
    /// The value of the key.
    pub node: Node<'a>,
}

impl<'a> Member<'a> {
    /// Creates a member that does not occur in the document. Both its key and its value have `span`.
    pub(crate) fn synthetic(key: &'a str, value: Value<'a>, span: Span) -> Self {
        Self { key: key.into(), key_span: span, node: Node { value, span } }
    }
}

impl<'a> Node<'a> {
    /// Returns the string of a [`Value::Bare`] or [`Value::Text`] scalar, or `None` for any other value.
    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Bare(text) | Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Returns the members of a map, or an empty slice for any other value.
    pub(crate) fn members(&self) -> &[Member<'a>] {
        if let Value::Map(members) = &self.value { members } else { &[] }
    }

    /// Returns the items of a list, or an empty slice for any other value.
    pub(crate) fn items(&self) -> &[Self] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// Returns the value of the first member with exactly this `key`.
    pub(crate) fn get(&self, key: &str) -> Option<&Self> {
        self.members().iter().find(|member| member.key == key).map(|member| &member.node)
    }

    pub(crate) fn as_u64(&self) -> Option<u64> {
        if let Value::Number(Number(number)) = &self.value { number.as_u64() } else { None }
    }

    pub(crate) fn as_f64(&self) -> Option<f64> {
        if let Value::Number(Number(number)) = &self.value { number.as_f64() } else { None }
    }

    /// Converts the node to a JSON value without spans. An unquoted scalar gets the type that it would have in JSON.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Bare(text) => parse_bare_scalar(text),
            Value::Text(text) => text.as_ref().into(),
            Value::Bool(boolean) => (*boolean).into(),
            Value::Number(Number(number)) => number.clone().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(members) => members.iter().map(|member| (member.key.as_ref(), member.node.to_json())).collect(),
        }
    }
}

/// Parses an unquoted scalar as a JSON boolean or number. Any other scalar becomes a string.
pub(crate) fn parse_bare_scalar(text: &str) -> serde_json::Value {
    match text {
        "true" => true.into(),
        "false" => false.into(),
        _ => text.parse::<serde_json::Number>().map_or_else(|_| text.into(), Into::into),
    }
}
