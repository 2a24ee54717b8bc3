//! A call is in flight until its response body completes, fails or is dropped.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::routing::get;
use futures_util::{StreamExt, stream};
use tidegate_engine::{Resource, Stats};
use tidegate_middleware::ServerLayer;
use tidegate_testkit::wait_until;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use crate::fixture::{TIMEOUT, create_engine, start_server};

type Chunk = Result<&'static str, std::io::Error>;

async fn wait_until_idle(resource: &Resource) -> Stats {
    wait_until("zero calls in flight", TIMEOUT, async || Some(resource.stats()).filter(|stats| stats.in_flight == 0))
        .await
}

#[tokio::test]
async fn streaming_body_holds_permit_until_it_ends_or_fails() {
    let engine = create_engine("flow: [{resource: /s, grade: 0, count: 1}]");
    let senders = Arc::new(Mutex::new(Vec::new()));
    let handler_senders = Arc::clone(&senders);
    let streaming_handler = get(async move || {
        let (sender, mut receiver) = mpsc::unbounded_channel::<Chunk>();
        handler_senders.lock().unwrap().push(sender);
        Body::from_stream(stream::poll_fn(move |context| receiver.poll_recv(context)))
    });
    let server = start_server(Router::new().route("/s", streaming_handler).layer(ServerLayer::new(&engine))).await;
    let resource = engine.resource("/s");
    for (last_chunk, expected_completed, expected_failed) in
        [(Ok("end"), 1, 0), (Err(std::io::Error::other("body error")), 2, 1)]
    {
        let response = server.send_request("GET", "/s", &[]).await;
        assert_eq!(resource.stats().in_flight, 1);
        assert_eq!(server.get_status("/s", &[]).await, 429);
        senders.lock().unwrap().pop().unwrap().send(last_chunk).unwrap();
        assert_eq!(response.bytes().await.is_err(), expected_failed == 1);
        let stats = wait_until_idle(&resource).await;
        assert_eq!(stats.completed, expected_completed);
        assert_eq!(stats.failed, expected_failed);
    }
}

#[tokio::test]
async fn body_that_hyper_does_not_poll_to_its_end_counts_as_completed() {
    let engine = create_engine("[]");
    let fixed_length_handler = get(async || {
        ([("content-length", "4")], Body::from_stream(stream::iter([Chunk::Ok("text")]).chain(stream::pending())))
    });
    let server = start_server(Router::new().route("/s", fixed_length_handler).layer(ServerLayer::new(&engine))).await;
    for method in ["GET", "HEAD"] {
        server.send_request(method, "/s", &[]).await.bytes().await.unwrap();
    }
    assert_eq!(wait_until_idle(&engine.resource("/s")).await.completed, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn disconnects_and_panics_leave_no_calls_in_flight() {
    const BATCH_SIZE: u64 = 100;
    let engine = create_engine("gw-api-group: [{apiName: all, predicateItems: [{pattern: '/**', matchStrategy: 1}]}]");
    let app = Router::new()
        .route("/hangs", get(std::future::pending::<()>))
        .route("/streams", get(async || Body::from_stream(stream::pending::<Chunk>())))
        .route("/panics", get(async || -> () { std::panic::resume_unwind(Box::new(())) }));
    let server = start_server(app.layer(ServerLayer::new(&engine))).await;
    for (path, request_count, expected_failed) in [("/hangs", 500, 0), ("/streams", 500, 0), ("/panics", 1000, 1000)] {
        let resource = engine.resource(path);
        for batch_number in 1..=request_count / BATCH_SIZE {
            let mut connections = Vec::new();
            for _ in 0..BATCH_SIZE {
                let mut connection = TcpStream::connect(server.address).await.unwrap();
                connection.write_all(format!("GET {path} HTTP/1.1\r\nhost: a\r\n\r\n").as_bytes()).await.unwrap();
                connections.push(connection);
            }
            wait_until("the admission of the batch", TIMEOUT, async || {
                (resource.stats().passed == batch_number * BATCH_SIZE).then_some(())
            })
            .await;
        }
        let stats = wait_until_idle(&resource).await;
        assert_eq!(stats.completed, expected_failed, "{path}");
        assert_eq!(stats.failed, expected_failed, "{path}");
    }
    assert_eq!(wait_until_idle(&engine.resource("all")).await.passed, 2000);
}
