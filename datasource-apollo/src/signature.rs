//! Signs requests with the secret of an Apollo access key.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use tidegate_datasource_core::Secret;

/// Returns the signature for the `Authorization` header. `timestamp` is the value of the `Timestamp` header.
pub(crate) fn compute_signature(secret: &Secret, timestamp: &str, path_and_query: &str) -> String {
    let mac = Hmac::<Sha1>::new_from_slice(secret.expose().as_bytes()).expect("HMAC accepts a key of any length");
    BASE64_STANDARD.encode(mac.chain_update(format!("{timestamp}\n{path_and_query}")).finalize().into_bytes())
}

#[cfg(test)]
mod tests {
    use super::compute_signature;

    #[test]
    fn signature_matches_the_apollo_algorithm() {
        let path_and_query = "/configs/shop/default/application?ip=10.0.0.1";
        let signature = compute_signature(&"example-secret".into(), "1700000000000", path_and_query);
        assert_eq!(signature, "lkEWePGSOY1mtVE1ojZ1dYaLI80=");
    }
}
