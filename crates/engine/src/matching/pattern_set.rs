//! Finds the regular expressions that match a text, without testing each expression.
//!
//! Most expressions have a literal that every match contains. One pass over the text finds those
//! literals, and only the expressions whose literal occurs are tested.

use std::cmp::Reverse;

use aho_corasick::AhoCorasick;
use foldhash::HashMap;
use indexmap::IndexMap;
use smallvec::SmallVec;
use tidegate_rules::Pattern;

type PatternIndices = SmallVec<u32, 4>;

#[derive(Clone, Debug, Default)]
pub(crate) struct PatternSet {
    patterns: Vec<Pattern>,
    literal_searcher: Option<AhoCorasick>,
    /// For each literal of `literal_searcher`, the patterns that are indexed by it.
    patterns_by_literal: Vec<PatternIndices>,
    /// The patterns without a required literal, which are tested against every text.
    unindexed_patterns: PatternIndices,
}

impl PatternSet {
    pub(crate) fn new(patterns: Vec<Pattern>) -> Self {
        let mut literal_counts = HashMap::<&str, usize>::default();
        for literal in patterns.iter().flat_map(Pattern::extract_required_literals) {
            *literal_counts.entry(literal).or_default() += 1;
        }
        let mut patterns_by_literal = IndexMap::<&str, PatternIndices>::new();
        let mut unindexed_patterns = PatternIndices::new();
        for (index, pattern) in (0..).zip(&patterns) {
            let literals = pattern.extract_required_literals();
            match literals.min_by_key(|literal| (literal_counts[literal], Reverse(literal.len()))) {
                Some(rarest_literal) => patterns_by_literal.entry(rarest_literal).or_default().push(index),
                None => unindexed_patterns.push(index),
            }
        }
        let literal_searcher = (!patterns_by_literal.is_empty()).then(|| {
            let searcher = AhoCorasick::builder().prefilter(false).build(patterns_by_literal.keys());
            searcher.expect("the document size limits keep the automaton below 2^31 states")
        });
        let patterns_by_literal = patterns_by_literal.into_values().collect();
        Self { patterns, literal_searcher, patterns_by_literal, unindexed_patterns }
    }

    /// Returns the sorted indices of the patterns that match the whole of `text`.
    pub(crate) fn find_matches(&self, text: &str) -> PatternIndices {
        let mut literal_indices = SmallVec::<usize, 8>::new();
        if let Some(searcher) = &self.literal_searcher {
            for occurrence in searcher.find_overlapping_iter(text) {
                let literal_index = occurrence.pattern().as_usize();
                if let Err(position) = literal_indices.binary_search(&literal_index) {
                    literal_indices.insert(position, literal_index);
                }
            }
        }
        let mut matches: PatternIndices = literal_indices
            .iter()
            .flat_map(|literal_index| &self.patterns_by_literal[*literal_index])
            .chain(&self.unindexed_patterns)
            .copied()
            .filter(|index| self.patterns[*index as usize].matches(text))
            .collect();
        matches.sort_unstable();
        matches
    }
}
