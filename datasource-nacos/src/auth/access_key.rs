//! Signs requests with an Alibaba Cloud access key, as Java's client does.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde::Deserialize;
use sha1::Sha1;
use sha2::Sha256;
use tidegate_datasource_core::{Secret, SourceError, Tls};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::grpc::message::Headers;
use crate::grpc::session::Module;
use crate::grpc::state::Topic;
use crate::http::{build_request, send_request};
use crate::options::{KeySource, Options};

/// How long a temporary key is used before its URL is read again. Such keys last at least 15 minutes.
const TEMPORARY_KEY_REFRESH_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AccessKey {
    access_key_id: String,
    access_key_secret: String,
    security_token: Option<String>,
}

#[derive(Default)]
pub(crate) struct Signer {
    /// The last temporary key, and when its URL was last read.
    temporary_key: Mutex<Option<(AccessKey, Instant)>>,
}

impl Signer {
    /// Returns the signature headers for a request about `topic`, or none if there is no access key.
    pub(crate) async fn sign(&self, options: &Options, module: Module, topic: &Topic) -> Result<Headers, SourceError> {
        let key = match &options.key_source {
            None => return Ok(Headers::new()),
            Some(KeySource::Url(url)) => self.get_temporary_key(url).await?,
            Some(KeySource::Fixed { id, secret }) => AccessKey {
                access_key_id: id.clone(),
                access_key_secret: secret.expose().to_owned(),
                security_token: None,
            },
        };
        let now = SystemTime::now();
        let millis = now.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_millis();
        let mut headers = Vec::new();
        let mut signing_key = key.access_key_secret;
        if let Some(region) = &options.signature_region {
            signing_key = derive_v4_key(&signing_key, now, region);
            headers.push(("signatureVersion", "v4".to_owned()));
        }
        if let Some(token) = key.security_token {
            headers.push(("Spas-SecurityToken", token));
        }
        let sign_text = |text: &str| BASE64_STANDARD.encode(compute_hmac::<Hmac<Sha1>>(signing_key.as_bytes(), text));
        let Topic { group, name } = topic;
        match module {
            Module::Config => {
                let text = match options.namespace.as_str() {
                    "" => format!("{group}+{millis}"),
                    namespace => format!("{namespace}+{group}+{millis}"),
                };
                headers.push(("Spas-AccessKey", key.access_key_id));
                headers.push(("Spas-Signature", sign_text(&text)));
                headers.push(("Timestamp", millis.to_string()));
            }
            Module::Naming => {
                let text = format!("{millis}@@{group}@@{name}");
                headers.push(("ak", key.access_key_id));
                headers.push(("signature", sign_text(&text)));
                headers.push(("data", text));
            }
        }
        Ok(headers.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
    }

    async fn get_temporary_key(&self, url: &Secret) -> Result<AccessKey, SourceError> {
        let mut cached = self.temporary_key.lock().await;
        if let Some((key, fetch_time)) = &*cached
            && fetch_time.elapsed() < TEMPORARY_KEY_REFRESH_INTERVAL
        {
            return Ok(key.clone());
        }
        let key = match (fetch_temporary_key(url.expose()).await, &*cached) {
            (Ok(key), _) => key,
            // The previous key usually outlasts an outage of the URL.
            (Err(_), Some((previous_key, _))) => previous_key.clone(),
            (Err(error), None) => return Err(error.add_context("cannot read `security-credentials-url`")),
        };
        *cached = Some((key.clone(), Instant::now()));
        Ok(key)
    }
}

async fn fetch_temporary_key(url: &str) -> Result<AccessKey, SourceError> {
    let tls = url.starts_with("https://").then(Tls::default);
    let response = send_request(build_request(Method::GET, url, tls.as_ref())?).await?;
    serde_json::from_slice(&response.body).map_err(|_| {
        SourceError::Unreachable(format!("the response ({}) lacks AccessKeyId or AccessKeySecret", response.status))
    })
}

/// Derives the version 4 signing key, which is valid for one UTC day and one region.
fn derive_v4_key(secret: &str, now: SystemTime, region: &str) -> String {
    let date = format!("{:.10}", humantime::format_rfc3339_seconds(now).to_string()).replace('-', "");
    let mut key = format!("aliyun_v4{secret}").into_bytes();
    for scope in [date.as_str(), region, "mse-nacos", "aliyun_v4_request"] {
        key = compute_hmac::<Hmac<Sha256>>(&key, scope);
    }
    BASE64_STANDARD.encode(key)
}

fn compute_hmac<M: Mac + KeyInit>(key: &[u8], text: &str) -> Vec<u8> {
    let mac = M::new_from_slice(key).expect("HMAC accepts a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}
