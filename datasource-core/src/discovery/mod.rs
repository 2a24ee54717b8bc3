//! Service discovery: the trait of a registry, and the address of an instance.

pub(crate) mod instance;
pub(crate) mod traits;
