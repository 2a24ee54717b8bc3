//! Finds the patterns that match a path, in a time that does not depend on the number of patterns.

use foldhash::HashMap;
use smallvec::SmallVec;

/// A set of Ant patterns, in the syntax of Spring and Sentinel's gateway: `?` matches one character,
/// `*` and `{x}` match any characters within a segment, and `**` matches any number of segments.
///
/// ```
/// let paths = tidegate_engine::PathSet::new(["/api/**", "/*.html"]);
/// assert!(paths.matches("/api/users/7") && paths.matches("/api") && paths.matches("/index.html"));
/// assert!(!paths.matches("/apis"));
/// ```
#[derive(Clone, Debug)]
pub struct PathSet {
    /// A trie with one edge for each segment.
    nodes: Vec<TrieNode>,
    exact_paths: HashMap<Box<str>, Vec<Label>>,
}

/// The index of the trie's root in `PathSet::nodes`.
const ROOT: usize = 0;

/// The value that a pattern maps to.
type Label = u32;
type Labels = SmallVec<Label, 4>;
type NodeIndices = SmallVec<usize, 8>;

#[derive(Clone, Debug, Default)]
struct TrieNode {
    literal_children: HashMap<Box<str>, usize>,
    glob_children: Vec<(Box<str>, usize)>,
    /// The child for a `**` segment, which becomes active without consuming a segment.
    recursive_child: Option<usize>,
    /// Whether this node is the child for a `**` segment, and so stays active after any segment.
    is_recursive: bool,
    labels: Vec<Label>,
}

impl Default for PathSet {
    fn default() -> Self {
        Self { nodes: vec![TrieNode::default()], exact_paths: HashMap::default() }
    }
}

impl PathSet {
    /// Creates a set of the Ant patterns in `patterns`.
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut set = Self::default();
        for pattern in patterns {
            set.add_ant_pattern(pattern.as_ref(), 0);
        }
        set
    }

    /// Returns whether any pattern matches `path`.
    pub fn matches(&self, path: &str) -> bool {
        !self.find_labels(path).is_empty()
    }

    pub(crate) fn add_exact_path(&mut self, path: &str, label: Label) {
        self.exact_paths.entry(path.into()).or_default().push(label);
    }

    pub(crate) fn add_ant_pattern(&mut self, pattern: &str, label: Label) {
        let mut node = ROOT;
        for segment in split_segments(pattern) {
            node = self.get_or_insert_child(node, &replace_variables(segment));
        }
        self.nodes[node].labels.push(label);
    }

    /// Returns the index of the child of `parent` for the pattern segment `segment`.
    fn get_or_insert_child(&mut self, parent: usize, segment: &str) -> usize {
        let new_index = self.nodes.len();
        let parent = &mut self.nodes[parent];
        let is_recursive = segment == "**";
        let child = if is_recursive {
            *parent.recursive_child.get_or_insert(new_index)
        } else if !segment.contains(['*', '?']) {
            *parent.literal_children.entry(segment.into()).or_insert(new_index)
        } else if let Some((_, existing_child)) = parent.glob_children.iter().find(|(glob, _)| **glob == *segment) {
            *existing_child
        } else {
            parent.glob_children.push((segment.into(), new_index));
            new_index
        };
        if child == new_index {
            self.nodes.push(TrieNode { is_recursive, ..TrieNode::default() });
        }
        child
    }

    /// Returns the labels of the patterns that match `path`.
    pub(crate) fn find_labels(&self, path: &str) -> Labels {
        let mut labels = Labels::new();
        if let Some(exact_labels) = self.exact_paths.get(path) {
            labels.extend(exact_labels.iter().copied());
        }
        // All active nodes advance together, so that `**` needs no backtracking.
        let mut active_nodes = NodeIndices::new();
        let mut next_nodes = NodeIndices::new();
        self.activate_node(ROOT, &mut active_nodes);
        for segment in split_segments(path) {
            for index in active_nodes.drain(..) {
                self.activate_successors(index, segment, &mut next_nodes);
            }
            std::mem::swap(&mut active_nodes, &mut next_nodes);
        }
        labels.extend(active_nodes.iter().flat_map(|index| &self.nodes[*index].labels).copied());
        labels
    }

    /// Activates each node that the path segment `segment` leads to from the node at `index`.
    #[inline]
    fn activate_successors(&self, index: usize, segment: &str, active_nodes: &mut NodeIndices) {
        let node = &self.nodes[index];
        if let Some(child) = node.literal_children.get(segment) {
            self.activate_node(*child, active_nodes);
        }
        for (glob, child) in &node.glob_children {
            if matches_glob(glob, segment) {
                self.activate_node(*child, active_nodes);
            }
        }
        if node.is_recursive {
            self.activate_node(index, active_nodes);
        }
    }

    /// Adds the node at `index`, and the `**` nodes that directly follow it, to `active_nodes`.
    #[inline]
    fn activate_node(&self, index: usize, active_nodes: &mut NodeIndices) {
        for index in std::iter::successors(Some(index), |index| self.nodes[*index].recursive_child) {
            if !active_nodes.contains(&index) {
                active_nodes.push(index);
            }
        }
    }
}

fn split_segments(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// Replaces each `{name}` in `segment` with `*`.
fn replace_variables(segment: &str) -> String {
    let mut glob = String::new();
    let mut brace_depth = 0_usize;
    for character in segment.chars() {
        match (character, brace_depth) {
            ('{', _) => brace_depth += 1,
            (_, 0) => glob.push(character),
            ('}', 1) => {
                brace_depth = 0;
                glob.push('*');
            }
            ('}', _) => brace_depth -= 1,
            _ => {}
        }
    }
    glob
}

fn matches_glob(glob: &str, text: &str) -> bool {
    let mut glob = glob.chars();
    let mut text = text.chars();
    // The positions in `glob` and `text` to resume from if the last `*` must consume one more character.
    let mut backtrack_point = None;
    loop {
        let mut remaining_text = text.clone();
        match (glob.next(), remaining_text.next()) {
            (Some('*'), _) if glob.as_str().is_empty() => return true,
            (Some('*'), _) => backtrack_point = Some((glob.clone(), text.clone())),
            (None, None) => return true,
            (Some(expected), Some(actual)) if expected == '?' || expected == actual => text = remaining_text,
            _ => {
                let Some((glob_after_star, text_after_star)) = &mut backtrack_point else { return false };
                if text_after_star.next().is_none() {
                    return false;
                }
                glob = glob_after_star.clone();
                text = text_after_star.clone();
            }
        }
    }
}
