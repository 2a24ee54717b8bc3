//! Helpers that several test modules use.

use std::path::{Path, PathBuf};

use axum::Router;
use axum::body::Body;
use axum::http::{Request, Response};
use axum::serve::ListenerExt;
use tidegate::{Binding, Settings, SettingsError, Tidegate};
use tower::ServiceExt;

/// Generates a test for each store from an `async fn(Store)`. The tests are ignored, because plain `cargo test` must
/// not need a server.
macro_rules! for_each_store {
    ($($test:ident),* $(,)?) => {$(
        for_each_store!($test: nacos Nacos, etcd Etcd, consul Consul, zookeeper ZooKeeper, redis Redis);
    )*};
    ($test:ident: $($name:ident $store:ident),*) => {
        mod $test {$(
            #[tokio::test(flavor = "multi_thread")]
            #[ignore = "needs a server: run scripts/test"]
            async fn $name() {
                super::$test(tidegate_testkit::Store::$store).await;
            }
        )*}
    };
}
pub(crate) use for_each_store;

/// Writes `files`, which are names with contents, to one directory, and loads the first of them with an environment
/// that contains only `variables`.
pub(crate) fn load_settings(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Settings, SettingsError> {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    let get_variable = |requested_name: &str| {
        variables.iter().find(|(name, _)| *name == requested_name).map(|(_, value)| value.to_string())
    };
    Settings::from_file_with(directory.path().join(files[0].0), get_variable)
}

/// Loads `yaml` as a settings file, with an empty environment.
pub(crate) fn parse_settings(yaml: &str) -> Result<Settings, SettingsError> {
    load_settings(&[("tidegate.yaml", yaml)], &[])
}

/// Returns the binding that `source`, a line of YAML such as `etcd: {rule-key: a}`, describes.
pub(crate) fn parse_binding(source: &str) -> Binding {
    let yaml = format!("state-dir: '{}'\ndatasource:\n  test:\n    {source}", get_state_directory().display());
    parse_settings(&yaml).unwrap().bindings()[0].clone()
}

pub(crate) fn get_state_directory() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("state")
}

pub(crate) fn get_data_path(file_name: &str) -> String {
    format!("{}/tests/data/{file_name}", env!("CARGO_MANIFEST_DIR"))
}

/// Serves `router` on a loopback port, and returns the port.
pub(crate) async fn spawn_server(router: Router) -> u16 {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    port
}

/// Calls `router` in memory with a request that has no body.
pub(crate) async fn call_router(router: Router, request: axum::http::request::Builder) -> Response<Body> {
    router.oneshot(request.body(Body::empty()).unwrap()).await.unwrap()
}

pub(crate) async fn read_body(response: Response<Body>) -> String {
    String::from_utf8(axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap().into()).unwrap()
}

/// Returns the response body of the admin endpoint at `path`, such as `/metrics`.
pub(crate) async fn fetch_admin_page(gate: &Tidegate, path: &str) -> String {
    read_body(call_router(gate.admin().router(), Request::get(path)).await).await
}
