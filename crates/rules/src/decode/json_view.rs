//! Adapts the tree to the traits of `jsonschema`, which avoids copying it into `serde_json` values.

use std::borrow::Cow;
use std::{iter, slice};

use jsonschema::JsonType;
use jsonschema::json::{self, NodeIdentity};
use serde_json::Number;

use crate::syntax::tree::{Member, Node, Value};

pub(super) struct TreeJson;

#[derive(Clone, Copy)]
pub(super) struct NodeView<'a>(pub(super) &'a Node<'a>);

impl json::Json for TreeJson {
    type Node<'a> = NodeView<'a>;
    type PreparedKey = String;
    type StringBuffer = Node<'static>;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.to_owned()
    }

    fn with_string_node<T>(buffer: &mut Node<'static>, text: &str, callback: impl FnOnce(NodeView<'_>) -> T) -> T {
        buffer.value = Value::Text(text.to_owned().into());
        callback(NodeView(buffer))
    }
}

impl<'a> json::Node<'a, TreeJson> for NodeView<'a> {
    type Object = Self;
    type Array = Self;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self> {
        matches!(self.0.value, Value::Map(_)).then_some(*self)
    }

    fn as_array(&self) -> Option<Self> {
        matches!(self.0.value, Value::List(_)).then_some(*self)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.0.text().map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<&'a Number> {
        if let Value::Number(number) = &self.0.value { Some(&number.0) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Value::Bool(boolean) = self.0.value { Some(boolean) } else { None }
    }

    fn is_null(&self) -> bool {
        matches!(self.0.value, Value::Null)
    }

    fn json_type(&self) -> JsonType {
        match self.0.value {
            Value::Null => JsonType::Null,
            Value::Bare(_) | Value::Text(_) => JsonType::String,
            Value::Bool(_) => JsonType::Boolean,
            Value::Number(_) => JsonType::Number,
            Value::List(_) => JsonType::Array,
            Value::Map(_) => JsonType::Object,
        }
    }

    fn to_value(&self) -> Cow<'a, serde_json::Value> {
        // A violation copies the invalid value. Messages are built from the tree, so collections can be left empty.
        Cow::Owned(match self.0.value {
            Value::List(_) => serde_json::json!([]),
            Value::Map(_) => serde_json::json!({}),
            _ => self.0.to_json(),
        })
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref(self.0).addr()))
    }
}

impl<'a> json::Object<'a, TreeJson> for NodeView<'a> {
    type Node = Self;
    type MemberName = &'a str;
    type MembersIter = MemberIter<'a>;

    fn len(&self) -> usize {
        self.0.members().len()
    }

    fn get(&self, key: &String) -> Option<Self> {
        self.0.get(key).map(NodeView)
    }

    fn members(&self) -> MemberIter<'a> {
        MemberIter(self.0.members().iter())
    }
}

pub(super) struct MemberIter<'a>(slice::Iter<'a, Member<'a>>);

impl<'a> Iterator for MemberIter<'a> {
    type Item = (&'a str, NodeView<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|member| (&*member.key, NodeView(&member.node)))
    }
}

impl<'a> json::Array<'a, TreeJson> for NodeView<'a> {
    type Node = Self;
    type ElementsIter = iter::Map<slice::Iter<'a, Node<'a>>, fn(&'a Node<'a>) -> Self>;

    fn len(&self) -> usize {
        self.0.items().len()
    }

    fn elements(&self) -> Self::ElementsIter {
        self.0.items().iter().map(NodeView)
    }
}
