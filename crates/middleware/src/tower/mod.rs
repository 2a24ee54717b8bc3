//! The tower adapter: the layer, its service, the response future and the response body.

pub(crate) mod body;
pub(crate) mod future;
pub(crate) mod layer;
pub(crate) mod service;
