//! Finds the keys `servicecomb.<kind>.<name>` in a document, which may be a whole `application.yaml`.

use crate::decode::aliases::is_comment_key;
use crate::diagnostic::{Code, Diagnostic, ValidationError};
use crate::keys::normalize_key;
use crate::model::rule_type::RuleType;
use crate::model::servicecomb::Policy;
use crate::span::Span;
use crate::syntax::document::parse_document_with_filter;
use crate::syntax::error::ParseError;
use crate::syntax::format::Format;
use crate::syntax::tree::{Member, Node, Tree};

pub(crate) const SECTION_KEY: &str = "servicecomb";

/// The number of path segments from the section to an entry: the kind and the name.
const ENTRY_DEPTH: usize = 2;

/// Returns whether a top-level `key` is the ServiceComb section, or a dotted key inside the section.
pub(crate) fn is_section_key(key: &str) -> bool {
    key.split('.').next().is_some_and(|first_segment| first_segment.eq_ignore_ascii_case(SECTION_KEY))
}

/// A member at or below the ServiceComb section, reached through nested maps or dotted keys.
pub(crate) struct SectionMember<'n, 'a> {
    /// The path segments below the section: none, the kind, or the kind and the name.
    pub(crate) path: Vec<&'n str>,
    pub(crate) member: &'n Member<'a>,
    /// The map that contains `member`.
    pub(crate) parent: &'n Node<'a>,
}

impl SectionMember<'_, '_> {
    /// Returns the canonical name of the policy kind in `path`, or `None` if the kind is absent or unknown.
    pub(crate) fn resolve_kind(&self) -> Option<&'static str> {
        let normalized_kind = normalize_key(self.path.first()?);
        Policy::KINDS.iter().copied().find(|kind| normalize_key(kind) == normalized_kind)
    }
}

/// Returns the members for the section, its kinds and their entries, in document order.
pub(crate) fn list_section_members<'n, 'a>(root: &'n Node<'a>) -> Vec<SectionMember<'n, 'a>> {
    let mut output = Vec::new();
    for member in root.members().iter().filter(|member| is_section_key(&member.key)) {
        let path = member.key.splitn(ENTRY_DEPTH + 1, '.').skip(1).collect();
        collect_subtree(SectionMember { path, member, parent: root }, &mut output);
    }
    output
}

fn collect_subtree<'n, 'a>(subtree: SectionMember<'n, 'a>, output: &mut Vec<SectionMember<'n, 'a>>) {
    let parent_path = subtree.path.clone();
    let parent = &subtree.member.node;
    output.push(subtree);
    if parent_path.len() >= ENTRY_DEPTH {
        return;
    }
    for member in parent.members().iter().filter(|member| !is_comment_key(&member.key)) {
        let segments = member.key.splitn(ENTRY_DEPTH - parent_path.len(), '.');
        let path = parent_path.iter().copied().chain(segments).collect();
        collect_subtree(SectionMember { path, member, parent }, output);
    }
}

/// Parses `text`. If it is a YAML stream with a ServiceComb section, the documents without rules are ignored.
pub(crate) fn parse_rule_document(text: &str, format: Format) -> Result<Tree<'_>, ValidationError> {
    parse_document_with_filter(text, format, retain_rule_documents)
}

fn retain_rule_documents(documents: &mut Vec<Node<'_>>) -> Result<(), ParseError> {
    if documents.len() <= 1 || !documents.iter().any(has_section) {
        return Ok(());
    }
    documents.retain(|document| has_section(document) || has_rule_type_key(document) || !document.items().is_empty());
    if let Some(span) = documents.iter().find_map(|document| find_profile_key(document, "")) {
        let error = Diagnostic::error(Code::Invalid, "rules cannot depend on a Spring profile");
        return Err(Box::new(error.with_help("use a separate document for each profile").with_span(span)));
    }
    Ok(())
}

fn has_section(document: &Node<'_>) -> bool {
    document.members().iter().any(|member| is_section_key(&member.key))
}

fn has_rule_type_key(document: &Node<'_>) -> bool {
    document.members().iter().any(|member| member.key.parse::<RuleType>().is_ok())
}

/// Returns the span of a key that restricts a document to a Spring profile. `path_prefix` is the normalized path of
/// `node` with a trailing dot, or empty for the root.
fn find_profile_key(node: &Node<'_>, path_prefix: &str) -> Option<Span> {
    for member in node.members() {
        let path = path_prefix.to_owned() + &normalize_key(&member.key);
        let is_profile_path = matches!(&*path, "spring.profiles" | "spring.config.activate.onprofile");
        if is_profile_path && member.node.members().is_empty() {
            return Some(member.key_span);
        }
        if path.starts_with("spring")
            && let Some(span) = find_profile_key(&member.node, &format!("{path}."))
        {
            return Some(span);
        }
    }
    None
}
