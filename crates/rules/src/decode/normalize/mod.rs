//! Converts one rule from its source form to the form that its schema describes: canonical keys, typed scalars, and
//! no other members.

mod context;
mod extra_keys;
mod numbers;
pub(super) mod object;
mod scalars;
