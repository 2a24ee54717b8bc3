//! The timeouts, the connection limit and the body limits, on real sockets.

use std::net::Ipv4Addr;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::{get, post};
use futures_util::FutureExt;
use futures_util::future::join_all;
use tidegate_admin::serve_http;
use tidegate_testkit::{SilentConnections, build_http_client};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Barrier;
use tokio::time::{interval, timeout};

use crate::fixture::{ConsoleFixture, REPORT_TOKEN};

const STALL_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than `STALL_TIMEOUT`.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(5);

async fn bind_listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Returns the console's port, a session cookie, and the directory that the console needs.
async fn spawn_console() -> (u16, String, tempfile::TempDir) {
    let ConsoleFixture { console, directory, session_cookie } = ConsoleFixture::start().await;
    let (listener, port) = bind_listener().await;
    tokio::spawn(console.serve(listener));
    (port, session_cookie, directory)
}

async fn spawn_router(router: Router, max_connections: usize) -> u16 {
    let (listener, port) = bind_listener().await;
    tokio::spawn(serve_http(listener, router, max_connections, |_| true));
    port
}

async fn send_text(port: u16, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn read_status_code(stream: &mut TcpStream) -> u16 {
    let mut status_line = [0; "HTTP/1.1 200".len()];
    timeout(RESPONSE_TIMEOUT, stream.read_exact(&mut status_line)).await.expect("a response should arrive").unwrap();
    str::from_utf8(&status_line[9..]).unwrap().parse().unwrap()
}

/// The host matches the name of the fixture's session cookie.
fn format_post_head(path: &str, extra_headers: &str, body_length: usize) -> String {
    format!("POST {path} HTTP/1.1\r\nHost: localhost:1\r\n{extra_headers}Content-Length: {body_length}\r\n\r\n")
}

#[tokio::test]
async fn idle_and_half_sent_requests_time_out() {
    let (port, _, _directory) = spawn_console().await;
    let half_body = format!("{}token=", format_post_head("/login", "", 100));
    let complete_request = "GET /icon.svg HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let verify_timeout = async |text: &str| {
        let start_time = Instant::now();
        SilentConnections::open(Ipv4Addr::LOCALHOST, port, 1, text)
            .await
            .wait_for_open_count(0, 2 * STALL_TIMEOUT)
            .await;
        assert!(start_time.elapsed() >= STALL_TIMEOUT, "{text:?}");
    };
    join_all(["", "GET / HTTP/1.1\r\nHo", &half_body, complete_request].map(verify_timeout)).await;
}

#[tokio::test]
async fn body_below_minimum_rate_times_out_and_body_above_it_does_not() {
    const CHUNK_COUNT: usize = 130;
    let port = spawn_router(Router::new().route("/", post(async |_body: String| ())), 8).await;
    let send_chunks = async |chunk_length: usize| {
        let mut stream = send_text(port, &format_post_head("/", "", CHUNK_COUNT * chunk_length)).await;
        let mut ticker = interval(Duration::from_millis(100));
        for _ in 0..CHUNK_COUNT {
            ticker.tick().await;
            stream.write_all(&vec![b'x'; chunk_length]).await.ok()?;
        }
        Some(read_status_code(&mut stream).await)
    };
    assert_eq!(tokio::join!(send_chunks(1), send_chunks(4096)), (None, Some(200)));
}

#[tokio::test]
async fn peer_that_does_not_read_its_response_is_evicted() {
    let router = Router::new().route("/large", get(async || vec![0_u8; 64 << 20])).route("/", get(async || ()));
    let port = spawn_router(router, 1).await;
    let mut stalled_stream = send_text(port, "GET /large HTTP/1.1\r\n\r\n").await;
    assert_eq!(read_status_code(&mut stalled_stream).await, 200);
    assert_eq!(read_status_code(&mut send_text(port, "GET / HTTP/1.1\r\n\r\n").await).await, 200);
}

#[tokio::test]
async fn request_that_is_being_processed_is_never_evicted() {
    let barrier = Arc::new(Barrier::new(2));
    let handler_barrier = Arc::clone(&barrier);
    let handle_request = async move |_body: String| {
        handler_barrier.wait().await;
        handler_barrier.wait().await;
    };
    let port = spawn_router(Router::new().route("/", post(handle_request)), 2).await;
    for body in ["", "x"] {
        let mut stream = send_text(port, &(format_post_head("/", "", body.len()) + body)).await;
        barrier.wait().await;
        let connections = SilentConnections::open(Ipv4Addr::LOCALHOST, port, 4, &format_post_head("/", "", 1)).await;
        connections.wait_for_open_count(1, RESPONSE_TIMEOUT).await;
        timeout(RESPONSE_TIMEOUT, barrier.wait()).await.expect("the handler should still run");
        assert_eq!(read_status_code(&mut stream).await, 200);
    }
}

#[tokio::test]
async fn reports_of_more_instances_than_connection_slots_are_all_accepted() {
    let (port, _, _directory) = spawn_console().await;
    let clients: Vec<_> = (0..200).map(|_| build_http_client()).collect();
    for _ in 0..3 {
        for (index, client) in clients.iter().enumerate() {
            let request = client.post(format!("http://127.0.0.1:{port}/api/report")).bearer_auth(REPORT_TOKEN);
            let report = format!(r#"{{"version": 1, "app": "shop", "instance": "{index}"}}"#);
            let response = request.body(report).send().await.unwrap();
            assert_eq!(response.status(), 204);
            assert_eq!(response.headers().contains_key("connection"), index >= 64, "instance {index}");
        }
    }
}

#[tokio::test]
async fn large_body_is_rejected_before_it_is_sent_unless_sender_is_authenticated() {
    let (port, session_cookie, _directory) = spawn_console().await;
    let cookie_header = format!("Cookie: {session_cookie}\r\n");
    for (path, extra_headers, body_length, expected_status) in [
        ("/save", String::new(), (64 << 10) + 1, 413),
        ("/login", String::new(), (64 << 10) + 1, 413),
        ("/save", format!("{cookie_header}Sec-Fetch-Site: same-site\r\n"), 1 << 20, 403),
        ("/save", cookie_header.clone(), 49 << 20, 413),
        ("/api/report", "Authorization: Bearer wrong\r\n".to_owned(), 1 << 20, 401),
        ("/api/report", format!("Authorization: Bearer {REPORT_TOKEN}\r\n"), 9 << 20, 413),
    ] {
        let mut stream = send_text(port, &format_post_head(path, &extra_headers, body_length)).await;
        assert_eq!(read_status_code(&mut stream).await, expected_status, "{path} {extra_headers}");
    }

    let chunked_head = "POST /save HTTP/1.1\r\nHost: localhost:1\r\nTransfer-Encoding: chunked\r\n\r\nfffff\r\n";
    let mut stream = send_text(port, &format!("{chunked_head}{}", "x".repeat(65 << 10))).await;
    assert_eq!(read_status_code(&mut stream).await, 413);

    // A browser reads the response only after it has sent the whole form.
    let form = format!("binding=rules&intent=text&text=[]{}", "+".repeat(1 << 20));
    for (extra_headers, expected_text) in [("", "Sign in from another tab"), (&cookie_header, "name=\"confirm\"")] {
        let head = format_post_head("/save", &format!("{extra_headers}Connection: close\r\n"), form.len());
        let mut response = String::new();
        send_text(port, &(head + &form)).await.read_to_string(&mut response).await.unwrap();
        assert!(response.contains(expected_text), "expected {expected_text:?}");
    }
}

/// The requests are in memory, so only the occupied blocking thread can keep them pending.
#[test]
fn reports_and_forms_are_decoded_on_blocking_threads() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build().unwrap();
    runtime.block_on(async {
        let fixture = ConsoleFixture::start().await;
        let (release_sender, release_receiver) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || release_receiver.recv());
        let mut report = pin!(fixture.send_report(REPORT_TOKEN, serde_json::json!({"version": 2})));
        let mut form = pin!(fixture.send_post("/unknown", "name=value".to_owned()));
        assert!(report.as_mut().now_or_never().is_none());
        assert!(form.as_mut().now_or_never().is_none());
        drop(release_sender);
        assert_eq!((report.await, form.await.status), (400, 403));
    });
}
