//! Parses YAML from granit-parser's events.

use foldhash::{HashMap, HashSet};
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError};

use crate::keys::normalize_key;
use crate::span::Span;
use crate::syntax::budget::ValueBudget;
use crate::syntax::error::{ParseError, create_syntax_error};
use crate::syntax::tree::{Member, Node, Value};

/// The anchor ID that granit-parser reports for a node without an anchor.
const NO_ANCHOR: usize = 0;

/// Returns the root of each document in the stream.
pub(super) fn parse_stream(text: &str) -> Result<Vec<Node<'_>>, ParseError> {
    parse_stream_with_budget(text, &mut ValueBudget::default())
}

pub(super) fn parse_stream_with_budget<'a>(
    text: &'a str,
    budget: &mut ValueBudget,
) -> Result<Vec<Node<'a>>, ParseError> {
    let mut builder = TreeBuilder { documents: Vec::new(), stack: Vec::new(), anchors: HashMap::default(), budget };
    for result in Parser::new_from_str(text) {
        let (event, span) = result.map_err(|error| {
            let message = format!("this is not valid YAML: {}", describe_scan_error(&error));
            create_syntax_error(message, Span::empty_at(error.marker().byte_offset().unwrap_or(text.len())))
        })?;
        builder.handle_event(event, Span::new(span.byte_range().unwrap_or_default()))?;
    }
    Ok(builder.documents)
}

fn describe_scan_error(error: &ScanError) -> String {
    match error.kind() {
        // The parser's message quotes the character.
        ErrorKind::UnexpectedCharacter { .. } => {
            "unexpected character; if it starts a value, put the value in quotes".to_owned()
        }
        _ => error.info(),
    }
}

/// Returns the only non-empty document, `None` if there is none, or an error if there are several.
pub(super) fn take_single_document(documents: Vec<Node<'_>>) -> Result<Option<Node<'_>>, ParseError> {
    let mut documents = documents.into_iter().filter(|document| document.value != Value::Null);
    let first = documents.next();
    match documents.next() {
        Some(second) => {
            Err(create_syntax_error("a second YAML document starts here; put all rules in one", second.span))
        }
        None => Ok(first),
    }
}

struct TreeBuilder<'a, 'b> {
    documents: Vec<Node<'a>>,
    /// The collections that enclose the current event, outermost first.
    stack: Vec<OpenCollection<'a>>,
    anchors: HashMap<usize, Node<'a>>,
    budget: &'b mut ValueBudget,
}

/// A list or map whose end event has not arrived yet.
struct OpenCollection<'a> {
    node: Node<'a>,
    anchor_id: usize,
    /// The key of a map, until its value arrives.
    pending_key: Option<Node<'a>>,
}

impl<'a> TreeBuilder<'a, '_> {
    fn handle_event(&mut self, event: Event<'a>, span: Span) -> Result<(), ParseError> {
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                self.budget.charge_values(1, self.stack.len(), span)?;
                let value = match (style, &*value) {
                    (ScalarStyle::Plain { .. }, "" | "~" | "null" | "Null" | "NULL") => Value::Null,
                    (ScalarStyle::Plain { .. }, _) => Value::Bare(value),
                    _ => Value::Text(value),
                };
                self.attach_node(Node { value, span }, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => self.open_collection(Value::List(Vec::new()), span, anchor_id),
            Event::MappingStart { anchor_id, .. } => self.open_collection(Value::Map(Vec::new()), span, anchor_id),
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.close_collection(span),
            Event::Alias { anchor_id, .. } => self.expand_alias(anchor_id, span),
            _ => Ok(()),
        }
    }

    fn open_collection(&mut self, value: Value<'a>, span: Span, anchor_id: usize) -> Result<(), ParseError> {
        self.budget.charge_values(1, self.stack.len(), span)?;
        self.stack.push(OpenCollection { node: Node { value, span }, anchor_id, pending_key: None });
        Ok(())
    }

    fn close_collection(&mut self, end_span: Span) -> Result<(), ParseError> {
        let Some(OpenCollection { mut node, anchor_id, .. }) = self.stack.pop() else { return Ok(()) };
        node.span = node.span.extend_to(end_span);
        match &mut node.value {
            Value::List(items) => items.shrink_to_fit(),
            Value::Map(members) => {
                resolve_merge_keys(members)?;
                members.shrink_to_fit();
            }
            _ => {}
        }
        self.attach_node(node, anchor_id)
    }

    fn expand_alias(&mut self, anchor_id: usize, span: Span) -> Result<(), ParseError> {
        let Some(anchored_node) = self.anchors.get(&anchor_id) else {
            return Err(create_syntax_error("an alias cannot occur inside its own anchor", span));
        };
        charge_copy(anchored_node, self.stack.len(), span, self.budget)?;
        let node = Node { value: anchored_node.value.clone(), span };
        self.attach_node(node, NO_ANCHOR)
    }

    /// Adds a complete node to the enclosing collection, or to `documents` if it is a root.
    fn attach_node(&mut self, node: Node<'a>, anchor_id: usize) -> Result<(), ParseError> {
        if anchor_id != NO_ANCHOR {
            charge_copy(&node, 0, node.span, self.budget)?;
            self.anchors.insert(anchor_id, node.clone());
        }
        let Some(parent) = self.stack.last_mut() else {
            self.documents.push(node);
            return Ok(());
        };
        match (&mut parent.node.value, parent.pending_key.take()) {
            (Value::List(items), _) => items.push(node),
            (Value::Map(members), Some(key_node)) => {
                // The key was charged as a scalar, but keys do not count as values.
                self.budget.refund_value();
                let key = match key_node.value {
                    Value::Bare(text) | Value::Text(text) => text,
                    Value::Null => "null".into(),
                    _ => return Err(create_syntax_error("a key must be a string; put it in quotes", key_node.span)),
                };
                members.push(Member { key, key_span: key_node.span, node });
            }
            _ => parent.pending_key = Some(node),
        }
        Ok(())
    }
}

/// Charges `budget` for a deep copy of `node`. Call it before copying, because aliases can expand a small document
/// exponentially.
fn charge_copy(node: &Node<'_>, depth: usize, error_span: Span, budget: &mut ValueBudget) -> Result<(), ParseError> {
    const BYTES_PER_VALUE: usize = 32;
    let key_bytes: usize = node.members().iter().map(|member| member.key.len()).sum();
    let text_bytes = node.text().map_or(0, str::len);
    budget.charge_values(1 + (key_bytes + text_bytes) / BYTES_PER_VALUE, depth, error_span)?;
    for child in node.items().iter().chain(node.members().iter().map(|member| &member.node)) {
        charge_copy(child, depth + 1, error_span, budget)?;
    }
    Ok(())
}

/// Replaces each `<<` member with the members that it merges, except for keys that the map already has.
fn resolve_merge_keys(members: &mut Vec<Member<'_>>) -> Result<(), ParseError> {
    let merge_members: Vec<_> = members.extract_if(.., |member| member.key == "<<").collect();
    if merge_members.is_empty() {
        return Ok(());
    }
    let mut existing_keys: HashSet<_> = members.iter().map(|member| normalize_key(&member.key)).collect();
    for Member { node, key_span, .. } in merge_members {
        let sources = if let Value::List(sources) = node.value { sources } else { vec![node] };
        for source in sources {
            let Value::Map(source_members) = source.value else {
                return Err(create_syntax_error("`<<` needs a map", key_span));
            };
            for member in source_members {
                if existing_keys.insert(normalize_key(&member.key)) {
                    members.push(member);
                }
            }
        }
    }
    Ok(())
}
