//! Finds the match groups of a request, in a time that does not depend on the number of groups.

use foldhash::HashMap;
use tidegate_rules::{Match, Operators, RequestPart};

use crate::policy_state::selection::PolicySelection;
use crate::types::gateway_request::GatewayRequest;

/// The attributes of a request that match groups test.
#[derive(Clone, Copy, Debug)]
pub struct Target<'a> {
    /// The HTTP method.
    pub method: &'a str,
    /// The path, without the query string.
    pub path: &'a str,
    /// The called service or, for an inbound request, the calling service.
    pub service: Option<&'a str>,
    /// The source of the headers and query parameters.
    pub request: &'a dyn GatewayRequest,
}

/// Up to this many items, a linear scan is faster than the index lookups.
const MAX_LINEAR_SCAN_ITEMS: usize = 6;

/// One item of a match group, and the policies that apply to a request that matches it.
pub(super) struct MatchItem {
    pub(super) conditions: Match,
    pub(super) selection: PolicySelection,
}

/// Maps a key to indices in `RequestMatcher::items`.
type ItemIndex = HashMap<Box<str>, Vec<usize>>;

#[derive(Default)]
pub(crate) struct RequestMatcher {
    items: Vec<MatchItem>,
    by_exact_path: ItemIndex,
    by_path_prefix: ItemIndex,
    /// The distinct lengths of the keys of `by_path_prefix`.
    prefix_lengths: Vec<usize>,
    by_service: ItemIndex,
    /// The items that are tested against every request.
    unindexed: Vec<usize>,
    /// Whether any item has a `serviceName`.
    pub(crate) reads_service: bool,
}

impl RequestMatcher {
    pub(super) fn new(items: Vec<MatchItem>) -> Self {
        let mut matcher = Self::default();
        for (index, item) in items.iter().enumerate() {
            if item.conditions.custom_matcher.is_some() {
                continue;
            }
            if items.len() <= MAX_LINEAR_SCAN_ITEMS {
                matcher.unindexed.push(index);
            } else {
                matcher.index_item(index, &item.conditions);
            }
        }
        let mut prefix_lengths: Vec<_> = matcher.by_path_prefix.keys().map(|prefix| prefix.len()).collect();
        prefix_lengths.sort_unstable();
        prefix_lengths.dedup();
        let reads_service = items.iter().any(|item| item.conditions.service_name.is_some());
        Self { items, prefix_lengths, reads_service, ..matcher }
    }

    fn index_item(&mut self, index: usize, conditions: &Match) {
        let indices = match (&conditions.api_path, &conditions.service_name) {
            (Some(Operators { exact: Some(path), .. }), _) => {
                self.by_exact_path.entry(path.as_str().into()).or_default()
            }
            (Some(Operators { prefix: Some(prefix), .. }), service) if prefix.len() > 1 || service.is_none() => {
                self.by_path_prefix.entry(prefix.as_str().into()).or_default()
            }
            (_, Some(service)) => self.by_service.entry(service.as_str().into()).or_default(),
            _ => &mut self.unindexed,
        };
        indices.push(index);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Returns the policy with the highest priority of each kind, among all items that `target` matches.
    #[inline]
    pub(crate) fn select_policies(&self, target: &Target<'_>) -> PolicySelection {
        let mut selection = PolicySelection::NONE;
        let mut merge_matching_items = |indices: &[usize]| {
            for index in indices {
                let item = &self.items[*index];
                if matches_conditions(&item.conditions, target) {
                    selection.merge(&item.selection);
                }
            }
        };
        merge_matching_items(&self.unindexed);
        if self.items.len() > MAX_LINEAR_SCAN_ITEMS {
            for length in &self.prefix_lengths {
                if let Some(indices) = target.path.get(..*length).and_then(|prefix| self.by_path_prefix.get(prefix)) {
                    merge_matching_items(indices);
                }
            }
            if let Some(indices) = self.by_exact_path.get(target.path) {
                merge_matching_items(indices);
            }
            if let Some(indices) = target.service.and_then(|service| self.by_service.get(service)) {
                merge_matching_items(indices);
            }
        }
        selection
    }
}

#[inline]
fn matches_conditions(conditions: &Match, target: &Target<'_>) -> bool {
    let matches_part = |part, name: &str, operators: &Operators| {
        let value = target.request.part(part, name);
        value.is_some_and(|value| matches_operators(operators, &String::from_utf8_lossy(&value)))
    };
    // Servers handle HEAD with the handler for GET, so a HEAD request must not bypass the policies for GET.
    let matches_method = |method: &String| method == target.method || (method == "GET" && target.method == "HEAD");
    conditions.api_path.as_ref().is_none_or(|operators| matches_operators(operators, target.path))
        && (conditions.method.is_empty() || conditions.method.iter().any(matches_method))
        && conditions.service_name.as_deref().is_none_or(|service| target.service == Some(service))
        && conditions.headers.iter().all(|(name, operators)| matches_part(RequestPart::Header, name, operators))
        && conditions.queries.iter().all(|(name, operators)| matches_part(RequestPart::Query, name, operators))
}

#[inline]
fn matches_operators(operators: &Operators, value: &str) -> bool {
    operators.exact.as_deref().is_none_or(|exact| value == exact)
        && operators.prefix.as_deref().is_none_or(|prefix| value.starts_with(prefix))
        && operators.suffix.as_deref().is_none_or(|suffix| value.ends_with(suffix))
        && operators.contains.as_deref().is_none_or(|substring| value.contains(substring))
        && operators.compare.as_deref().is_none_or(|comparison| evaluate_comparison(comparison, value) == Some(true))
}

/// Evaluates a `comparison` such as `>= 10` for `value`. Returns `None` if either operand is not a number.
fn evaluate_comparison(comparison: &str, value: &str) -> Option<bool> {
    const EQUALITY_TOLERANCE: f64 = 1e-6;
    let operand_start = comparison.find(|character: char| !" <>=!".contains(character))?;
    let (operator, operand) = comparison.split_at(operand_start);
    let value = value.trim().parse::<f64>().ok().filter(|value| value.is_finite())?;
    let difference = value - operand.trim().parse::<f64>().ok()?;
    Some(match operator.trim() {
        ">" => difference > 0.0,
        ">=" => difference >= 0.0,
        "<" => difference < 0.0,
        "<=" => difference <= 0.0,
        "=" => difference.abs() < EQUALITY_TOLERANCE,
        _ => difference.abs() >= EQUALITY_TOLERANCE,
    })
}
