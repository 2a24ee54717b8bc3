use std::io::{ErrorKind, Read};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::TcpSocket;
use tokio::time::timeout;

use crate::wait::wait_until;

const TIMEOUT: Duration = Duration::from_secs(20);

/// Connections to a loopback port that send the start of a request, and then nothing. Dropping them closes them.
#[derive(Debug)]
pub struct SilentConnections(Vec<TcpStream>);

impl SilentConnections {
    /// Opens `connection_count` connections from the loopback address `source_ip` to `port` on 127.0.0.1, and sends
    /// `partial_request` on each.
    ///
    /// # Panics
    ///
    /// Panics if a connection fails, or if they are not all open within 20 seconds.
    pub async fn open(source_ip: Ipv4Addr, port: u16, connection_count: usize, partial_request: &str) -> Self {
        let open_streams = async {
            let mut streams = Vec::new();
            for _ in 0..connection_count {
                let socket = TcpSocket::new_v4().unwrap();
                socket.bind(SocketAddr::from((source_ip, 0))).unwrap();
                let mut stream = socket.connect((Ipv4Addr::LOCALHOST, port).into()).await.unwrap();
                // The server may already have closed the connection.
                let _ = stream.write_all(partial_request.as_bytes()).await;
                streams.push(stream.into_std().unwrap());
            }
            streams
        };
        Self(timeout(TIMEOUT, open_streams).await.expect("the server should accept every connection"))
    }

    /// Waits until the server has closed all but `max_open_count` of the connections.
    ///
    /// # Panics
    ///
    /// Panics after `timeout`.
    pub async fn wait_for_open_count(&self, max_open_count: usize, timeout: Duration) {
        let check_count =
            async || (self.0.iter().filter(|stream| is_open(stream)).count() <= max_open_count).then_some(());
        wait_until(&format!("at most {max_open_count} open connections"), timeout, check_count).await;
    }
}

/// Discards the available input of the nonblocking `stream`, and returns whether more can arrive.
fn is_open(mut stream: &TcpStream) -> bool {
    stream.read_to_end(&mut Vec::new()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// Returns a command that runs `command` with at most `max_descriptors` open file descriptors.
pub fn limit_descriptors(command: &Command, max_descriptors: usize) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -n "$0" && exec "$@""#, &max_descriptors.to_string()]);
    shell.arg(command.get_program()).args(command.get_args());
    shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    if let Some(directory) = command.get_current_dir() {
        shell.current_dir(directory);
    }
    shell
}
