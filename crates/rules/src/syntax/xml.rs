//! Parses XML as Spring Cloud Alibaba's converter does: child elements and attributes are fields, and an element
//! that only wraps objects is a list.

use roxmltree::{Document, Error, ParsingOptions};

use crate::limits::MAX_VALUES;
use crate::span::Span;
use crate::syntax::budget::ValueBudget;
use crate::syntax::error::{ParseError, create_syntax_error, create_truncation_error};
use crate::syntax::format::Format;
use crate::syntax::tree::{CLASS_KEY, Member, Node, Value};

/// The maximum number of attributes of one element. roxmltree compares each attribute with all earlier attributes
/// of its element, which takes quadratic time.
const MAX_ATTRIBUTES: usize = 256;
/// The number of values charged for an element or attribute, which is stored in both roxmltree's tree and ours.
const VALUES_PER_XML_NODE: usize = 4;

pub(super) fn parse_document(text: &str) -> Result<Option<Node<'_>>, ParseError> {
    if text.trim_start_matches('\u{feff}').trim().is_empty() {
        return Ok(None);
    }
    check_size_limits(text)?;
    let options = ParsingOptions { nodes_limit: MAX_VALUES as u32, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).map_err(|error| convert_xml_error(&error, text))?;
    let mut root = convert_element(document.root_element(), 0, &mut ValueBudget::default())?;
    // `<Rules/>` is the XML equivalent of `[]`. Any other empty root element may be a server's error page.
    if root.value == Value::Null && document.root_element().tag_name().name().eq_ignore_ascii_case("rules") {
        root.value = Value::List(Vec::new());
    }
    Ok(Some(root))
}

/// Rejects an oversized document before roxmltree allocates a node for each tag, attribute and text run.
fn check_size_limits(text: &str) -> Result<(), ParseError> {
    let mut budget = ValueBudget::default();
    let mut offset = 0;
    for tag in text.split('<') {
        let element_count = usize::from(!tag.starts_with('/'));
        let attribute_count = tag.bytes().filter(|byte| *byte == b'=').count();
        let span = Span::empty_at(offset);
        budget.charge_values((element_count + attribute_count) * VALUES_PER_XML_NODE, 0, span)?;
        if attribute_count > MAX_ATTRIBUTES {
            let message = format!("an element has more than the limit of {MAX_ATTRIBUTES} attributes");
            return Err(create_syntax_error(message, span));
        }
        offset += tag.len() + 1;
    }
    Ok(())
}

fn convert_element<'a>(
    element: roxmltree::Node<'_, 'a>,
    depth: usize,
    budget: &mut ValueBudget,
) -> Result<Node<'a>, ParseError> {
    let span = Span::new(element.range());
    budget.charge_values(1, depth, span)?;
    let mut members = Vec::new();
    for child in element.children().filter(roxmltree::Node::is_element) {
        let node = convert_element(child, depth + 1, budget)?;
        members.push(Member { key: child.tag_name().name().into(), key_span: get_name_span(child), node });
    }
    // A rule has at least one scalar field, so an element that contains only maps is a list.
    if !members.is_empty() && members.iter().all(|member| matches!(member.node.value, Value::Map(_))) {
        return Ok(Node { value: Value::List(members.into_iter().map(|member| member.node).collect()), span });
    }
    for attribute in element.attributes().filter(|attribute| attribute.namespace().is_none()) {
        let value = Value::Text(attribute.value().to_owned().into());
        let node = Node { value, span: Span::new(attribute.range_value()) };
        members.push(Member { key: attribute.name().into(), key_span: Span::new(attribute.range_qname()), node });
    }
    if !members.is_empty() {
        let class_name = Value::Text(element.tag_name().name().into());
        members.push(Member::synthetic(CLASS_KEY, class_name, get_name_span(element)));
    }
    members.shrink_to_fit();
    let content: String = element.children().filter(roxmltree::Node::is_text).filter_map(|node| node.text()).collect();
    let value = match content.trim() {
        "" if members.is_empty() => Value::Null,
        "" => Value::Map(members),
        _ if element.first_element_child().is_some() => {
            return Err(create_syntax_error("an element mixes text with elements", span));
        }
        text => Value::Text(text.to_owned().into()),
    };
    Ok(Node { value, span })
}

/// Returns the span of the name in the start tag of `element`.
fn get_name_span(element: roxmltree::Node<'_, '_>) -> Span {
    let start = element.range().start + 1;
    Span::new(start..start + element.tag_name().name().len())
}

fn convert_xml_error(error: &Error, text: &str) -> ParseError {
    match error {
        Error::UnclosedRootNode | Error::UnexpectedEndOfStream | Error::NoRootNode => {
            create_truncation_error(Format::Xml, text)
        }
        Error::NodesLimitReached => {
            create_syntax_error(format!("the XML has more than the limit of {MAX_VALUES} nodes"), Span::default())
        }
        _ => {
            let message = format!("this is not valid XML: {}", describe_xml_error(error));
            create_syntax_error(message, Span::empty_at(find_byte_offset(text, error.pos())))
        }
    }
}

/// Returns the cause of `error`. roxmltree's own messages quote names and characters of the document.
fn describe_xml_error(error: &Error) -> &'static str {
    match error {
        Error::DtdDetected => "a DTD is not allowed",
        Error::UnexpectedCloseTag(..) => "the end tag does not match the start tag",
        Error::MalformedEntityReference(_) | Error::UnknownEntityReference(..) => {
            "`&` starts no known entity; write it as `&amp;`"
        }
        Error::InvalidAttributeValue(_) => "an attribute contains `<`; write it as `&lt;`",
        Error::DuplicatedAttribute(..) | Error::DuplicatedNamespace(..) => "an attribute is given twice",
        Error::UnknownNamespace(..) => "a namespace prefix is not declared",
        Error::InvalidXmlPrefixUri(_)
        | Error::UnexpectedXmlUri(_)
        | Error::UnexpectedXmlnsUri(_)
        | Error::InvalidElementNamePrefix(_) => "a reserved namespace or prefix is used",
        Error::UnexpectedDeclaration(_) => "the XML declaration is not at the start",
        Error::InvalidName(_) => "expected the name of an element or an attribute",
        Error::InvalidComment(_) => "a comment contains `--`",
        Error::AttributesLimitReached | Error::NamespacesLimitReached => "there are too many attributes or namespaces",
        _ => "unexpected character",
    }
}

fn find_byte_offset(text: &str, position: roxmltree::TextPos) -> usize {
    let line_start: usize = text.split_inclusive('\n').take(position.row as usize - 1).map(str::len).sum();
    match text[line_start..].char_indices().nth(position.col as usize - 1) {
        Some((column_offset, _)) => line_start + column_offset,
        None => text.len(),
    }
}
