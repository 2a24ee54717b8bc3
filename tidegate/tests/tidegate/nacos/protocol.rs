//! What Java's Nacos does and r-nacos does not, and what no correct server does.

use std::assert_matches;

use axum::body::Bytes;
use serde_json::json;
use tidegate::State;
use tidegate::rules::{Change, FlowRule, RuleSet};
use tidegate::source::suite::{self, Fixture, SyncProbe, document};
use tidegate::source::{ChangeError, Discovery, Nacos, SourceError, WriteError};
use tidegate_testkit::wait_until;

use super::fixture::{TIMEOUT, start_push_only_probe};
use super::mock_server::{MockNacos, RECORDED_VERSIONS, encode_frame, encode_message};

async fn start_with_document(version: &str) -> MockNacos {
    let mock = MockNacos::start(version).await;
    mock.put("a", &document(1)).await;
    mock
}

fn create_addition() -> Change {
    Change::Add(FlowRule::qps("b", 3.0).into())
}

#[tokio::test(flavor = "multi_thread")]
async fn behaviour_suite_passes_on_recorded_responses() {
    for version in RECORDED_VERSIONS {
        suite::run(&MockNacos::start(version).await).await;
    }
}

#[tokio::test]
async fn edit_is_repeated_on_a_concurrent_write_even_if_the_server_hides_the_conflict() {
    for hides_conflicts in [false, true] {
        let mock = start_with_document("2.5.5").await;
        let probe = SyncProbe::start(mock.binding("a")).await;
        mock.lock().concurrent_write = Some(document(2));
        mock.lock().hides_conflicts = hides_conflicts;
        probe.sync.change(&create_addition()).await.unwrap();

        assert_eq!(probe.rules(), RuleSet::new([FlowRule::qps("下单", 2.0), FlowRule::qps("b", 3.0)]).unwrap());
        let content = &mock.lock().documents["a"];
        assert!(content.contains(r#""count": 2"#) && content.contains(r#""b""#), "{content}");
    }
}

#[tokio::test]
async fn write_fails_if_the_server_acknowledges_and_discards_it() {
    let mock = MockNacos::start("2.5.5").await;
    mock.lock().discards_writes = true;
    let error = mock.binding("a").store(document(1).into(), None).await.unwrap_err();
    assert!(error.to_string().contains("still returns the previous document"), "{error}");
}

#[tokio::test]
async fn query_is_retried_a_few_times_while_the_document_is_being_modified() {
    let mock = start_with_document("2.5.5").await;
    let fields = json!({"errorCode": 400, "message": "requested file is being modified, please try later."});
    let busy = mock.lock().encode_recording("query_missing", fields);
    mock.lock().query_responses.extend(vec![busy.clone(); 2]);
    assert_eq!(mock.binding("a").fetch().await.unwrap().unwrap().0, document(1));

    mock.lock().query_responses.extend(vec![busy; 100]);
    assert_matches!(mock.binding("a").fetch().await, Err(SourceError::Unreachable(text)) if text.contains("modified"));
    assert!(mock.lock().query_responses.len() > 90);
}

#[tokio::test]
async fn invalid_name_is_reported_without_a_retry() {
    for version in RECORDED_VERSIONS {
        let mock = MockNacos::start(version).await;
        let response = mock.lock().encode_recording("query_invalid_name", json!({}));
        mock.lock().query_responses.push_back(response);
        let error = mock.binding("a").fetch().await.unwrap_err().to_string();
        assert!(error.contains("Param check invalid") && error.contains("namespace's id"), "{error}");
        assert_eq!(mock.lock().find_requests("ConfigQueryRequest").len(), 1);
    }
}

#[tokio::test]
async fn document_without_a_content_type_or_md5_is_read() {
    let mock = start_with_document("2.5.5").await;
    let expected = mock.binding("a").fetch().await.unwrap();
    let fields = json!({"content": document(1), "contentType": null, "md5": null});
    let response = mock.lock().encode_recording("query_found", fields);
    mock.lock().query_responses.push_back(response);
    assert_eq!(mock.binding("a").fetch().await.unwrap(), expected);
}

#[tokio::test]
async fn encrypted_document_is_neither_read_nor_overwritten() {
    let mock = MockNacos::start("2.5.5").await;
    let response = mock.lock().encode_recording("query_found", json!({"encryptedDataKey": "a2V5"}));
    mock.lock().query_responses.push_back(response);
    let binding = mock.binding("cipher-aes-a");
    assert!(binding.fetch().await.unwrap_err().to_string().contains("encryption plugin"));
    assert_matches!(binding.store(document(1).into(), None).await, Err(WriteError::Unsupported(_)));
    assert!(mock.lock().documents.is_empty());
}

#[tokio::test]
async fn gray_release_is_shown_in_the_status_and_rejects_edits() {
    let releases = [(json!({}), "beta"), (json!({"beta": false, "tag": "canary"}), "tag canary")];
    for version in RECORDED_VERSIONS {
        for (fields, name) in &releases {
            let mock = start_with_document(version).await;
            let response = mock.lock().encode_recording("query_beta", fields.clone());
            mock.lock().query_responses.extend(vec![response; 1000]);
            let probe = SyncProbe::start(mock.binding("a")).await;
            assert_eq!(probe.sync.status().bindings[0].gray_release.as_deref(), Some(*name));
            let expected = ChangeError::Write(WriteError::GrayRelease((*name).to_owned()));
            assert_eq!(probe.sync.change(&create_addition()).await, Err(expected));
            assert!(mock.lock().find_requests("ConfigPublishRequest").is_empty());
        }
    }
}

#[tokio::test]
async fn discovery_reads_recorded_instances_and_registers_once_for_each_session() {
    for version in RECORDED_VERSIONS {
        let mock = MockNacos::start(version).await;
        let nacos = Nacos::new([format!("127.0.0.1:{}", mock.port)], "").unwrap().grpc_port_offset(0);
        let registry = nacos.discovery("DEFAULT_GROUP").unwrap();
        let instances = registry.instances("orders").await.unwrap();
        assert_eq!(instances, ["127.0.0.1:8001".parse().unwrap()]);

        let pushed_service = mock.lock().recordings["naming_push"]["body"]["serviceInfo"]["name"].clone();
        let mut notifications = registry.watch(pushed_service.as_str().unwrap()).await.unwrap();
        let push = mock.lock().encode_recording("naming_push", json!({}));
        mock.lock().push_frame(push);
        assert_eq!(futures_util::StreamExt::next(&mut notifications).await, Some(()));

        let count_registrations = || mock.lock().find_requests("InstanceRequest").len();
        let unlisted = "127.0.0.1:8002".parse().unwrap();
        for _ in 0..3 {
            registry.register("orders", &unlisted).await.unwrap();
        }
        assert_eq!(count_registrations(), 1);
        mock.lock().push_frame(encode_message("ConnectResetRequest", b"{}"));
        assert_eq!(futures_util::StreamExt::next(&mut notifications).await, None);
        registry.register("orders", &unlisted).await.unwrap();
        assert_eq!(count_registrations(), 2);
    }
}

/// Invalid frames, each with a part of the error that it must cause.
fn list_invalid_frames() -> Vec<(Bytes, &'static str)> {
    vec![
        (encode_frame(&[0xff; 16]), "decode"),
        (Bytes::from_static(&[0, 0x7f, 0xff, 0xff, 0xff]), "too large"),
        (encode_message("ConfigQueryResponse", b"{\"content\": \"pa55"), "malformed"),
        (encode_message("ConfigQueryResponse", br#"{"resultCode": "pa55"}"#), "malformed"),
        (encode_message("ConfigChangeNotifyRequest", b"[]"), "malformed"),
        (encode_message("Unknown", br#"{"resultCode": 200}"#), "unexpected \"Unknown\""),
    ]
}

#[tokio::test]
async fn invalid_response_ends_the_session_with_an_error_that_names_it() {
    for (frame, expected_text) in list_invalid_frames() {
        let mock = start_with_document("3.3.2").await;
        let binding = mock.binding("a");
        // A query is repeated once on a new session.
        mock.lock().query_responses.extend([frame.clone(), frame]);
        let error = binding.fetch().await.unwrap_err().to_string();
        assert!(error.contains(expected_text) && !error.contains("pa55"), "{error}");
        assert_eq!(binding.fetch().await.unwrap().unwrap().0, document(1));
        assert_eq!(mock.lock().stream_count, 3);
    }
}

#[tokio::test]
async fn invalid_push_ends_the_session_and_the_binding_recovers() {
    for (frame, _) in list_invalid_frames() {
        let mock = start_with_document("3.3.2").await;
        let probe = start_push_only_probe(mock.binding("a")).await;
        mock.lock().push_frame(frame);
        wait_until("a second session", TIMEOUT, async || (mock.lock().stream_count == 2).then_some(())).await;
        mock.put("a", &document(2)).await;
        probe.wait_for_rules(State::Applied, 2).await;
    }
}

#[tokio::test]
async fn corrupted_response_never_panics_or_breaks_later_reads() {
    let mock = start_with_document("3.3.2").await;
    let binding = mock.binding("a");
    let valid = mock.lock().encode_recording("query_found", json!({}));
    let mut error_count = 0;
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut frame = valid.to_vec();
        for _ in 0..rng.usize(1..4) {
            frame[rng.usize(..valid.len())] = rng.u8(..);
        }
        mock.lock().query_responses = vec![frame.into(); 2].into();
        error_count += usize::from(binding.fetch().await.is_err());
        mock.lock().query_responses.clear();
        assert_eq!(binding.fetch().await.unwrap().unwrap().0, document(1), "seed {seed}");
    }
    assert!(error_count > 50, "{error_count}");
}
