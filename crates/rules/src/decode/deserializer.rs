//! Lets serde deserialize the rule types from a validated tree.

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};

use crate::syntax::tree::{Node, Value};

pub(super) struct NodeDeserializer<'a>(pub(super) &'a Node<'a>);

impl<'de> Deserializer<'de> for NodeDeserializer<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.0.value {
            Value::Null => visitor.visit_unit(),
            Value::Bare(text) | Value::Text(text) => visitor.visit_borrowed_str(text),
            Value::Bool(boolean) => visitor.visit_bool(*boolean),
            Value::Number(number) => (&number.0).deserialize_any(visitor).map_err(serde::de::Error::custom),
            Value::List(items) => visitor.visit_seq(SeqDeserializer::new(items.iter().map(NodeDeserializer))),
            Value::Map(members) => visitor.visit_map(MapDeserializer::new(
                members.iter().map(|member| (&*member.key, NodeDeserializer(&member.node))),
            )),
        }
    }

    /// Always visits `Some`, because normalization has removed the nulls.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Error> for NodeDeserializer<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
