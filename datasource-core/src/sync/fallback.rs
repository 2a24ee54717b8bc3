//! The document that is shipped with a service, for a start at which the store has nothing valid.

use bytes::Bytes;
use tidegate_rules::Decoded;

use crate::runtime::run_blocking;
use crate::sync::binding::Binding;
use crate::sync::start_error::StartError;

pub(super) struct Fallback {
    pub(super) body: Bytes,
    pub(super) decoded: Decoded,
}

/// Reads and validates the fallback of `binding`. Every start does so, so that no outage is the first to find an error.
pub(super) async fn load_fallback(binding: &Binding) -> Result<Option<Fallback>, StartError> {
    let Some(path) = binding.fallback_path() else { return Ok(None) };
    let task_binding = binding.clone();
    let result = run_blocking(move || {
        let body = task_binding.read_fallback().map_err(|error| error.to_string())?.unwrap_or_default();
        let decoded = task_binding.decoder().decode(&body).map_err(|error| error.to_string())?;
        Ok(Some(Fallback { body, decoded }))
    });
    result.await.map_err(|cause| StartError::Fallback {
        binding: binding.name().to_owned(),
        path: path.to_owned(),
        cause,
    })
}
