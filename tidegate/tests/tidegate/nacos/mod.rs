//! The Nacos client: on a real server, beside other clients, and on a mock that replays Java's responses.

mod credentials;
mod fixture;
mod mock_server;
mod peers;
mod protocol;
mod server;
mod tls;
