//! `gateway` and `grpc-service`.

use std::process::Command;
use std::time::Duration;

use tempfile::tempdir;
use tidegate_testkit::{build_http_client, wait_until};
use tonic::transport::Endpoint;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::fixture::ExampleService;

#[tokio::test]
async fn gateway_forwards_requests_and_limits_each_free_tenant() {
    let state_directory = tempdir().unwrap();
    let upstream = ExampleService::start(env!("CARGO_BIN_EXE_user-service"), None, state_directory.path()).await;
    let mut command = Command::new(env!("CARGO_BIN_EXE_gateway"));
    let gateway = ExampleService::start_command(command.env("UPSTREAM", &upstream.base_url)).await;

    let url = format!("{}/users/1", gateway.base_url);
    let mut status_codes = Vec::new();
    for tenant in ["free-1", "free-1", "free-1", "free-1", "free-2", "paid"] {
        let response = build_http_client().get(&url).header("X-Tenant", tenant).send().await.unwrap();
        status_codes.push(response.status().as_u16());
    }
    assert_eq!(status_codes, [200, 200, 200, 429, 200, 200]);
}

#[tokio::test]
async fn grpc_service_returns_resource_exhausted_above_its_limit() {
    let state_directory = tempdir().unwrap();
    let service = ExampleService::start(env!("CARGO_BIN_EXE_grpc-service"), None, state_directory.path()).await;
    let channel = Endpoint::from_shared(service.base_url.clone()).unwrap().connect().await.unwrap();
    let mut client = HealthClient::new(channel);
    client.check(HealthCheckRequest::default()).await.unwrap();

    let poll_error = async || client.check(HealthCheckRequest::default()).await.err();
    let error = wait_until("a blocked call", Duration::from_secs(10), poll_error).await;
    assert_eq!(error.code(), tonic::Code::ResourceExhausted);
}
