//! Indexes that match one text against many patterns without testing each pattern.

pub(crate) mod api_groups;
pub(crate) mod path_set;
pub(crate) mod pattern_set;
