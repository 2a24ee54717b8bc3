//! Pairs the items of a list field before and after a change.

use std::collections::VecDeque;
use std::hash::Hash;

use foldhash::HashMap;
use serde_json::Value;

/// Returns, for each of `new_items`, the index of the item in `old_items` that it is a version of.
///
/// That is an equal item, or else an item with the same name, or else the unpaired item at the same index.
pub(crate) fn pair_items(old_items: &[Value], new_items: &[Value]) -> Vec<Option<usize>> {
    let mut pairs = ItemPairs {
        old_items,
        new_items,
        old_indices: vec![None; new_items.len()],
        is_paired: vec![false; old_items.len()],
    };
    pairs.pair_by(|_, item| Some(item));
    pairs.pair_by(|_, item| get_item_name(item));
    pairs.pair_by(|index, item| item.is_object().then_some(index));
    pairs.old_indices
}

/// Returns the listed value of a param-flow item, or the pattern of an API group's item.
pub(crate) fn get_item_name(item: &Value) -> Option<&str> {
    ["object", "pattern"].iter().find_map(|key| item.get(key)?.as_str())
}

struct ItemPairs<'v> {
    old_items: &'v [Value],
    new_items: &'v [Value],
    /// For each new item, the index of its old item.
    old_indices: Vec<Option<usize>>,
    /// For each old item, whether it is in `old_indices`.
    is_paired: Vec<bool>,
}

impl<'v> ItemPairs<'v> {
    /// Pairs the remaining items for which `get_key` returns equal keys, in order.
    fn pair_by<K: Hash + Eq>(&mut self, get_key: impl Fn(usize, &'v Value) -> Option<K>) {
        let mut candidates = HashMap::<K, VecDeque<usize>>::default();
        for (index, item) in self.old_items.iter().enumerate() {
            if !self.is_paired[index]
                && let Some(key) = get_key(index, item)
            {
                candidates.entry(key).or_default().push_back(index);
            }
        }
        for (index, item) in self.new_items.iter().enumerate() {
            if self.old_indices[index].is_none()
                && let Some(key) = get_key(index, item)
                && let Some(old_index) = candidates.get_mut(&key).and_then(VecDeque::pop_front)
            {
                self.old_indices[index] = Some(old_index);
                self.is_paired[old_index] = true;
            }
        }
    }
}
