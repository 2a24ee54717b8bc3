//! `tidegate console`: serves the web console.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use anyhow::{Context, Result};
use tidegate::Settings;
use tidegate_console::Console;
use tokio::net::TcpListener;

use crate::logging::init_logging;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tidegate console --config tidegate.yaml
  tidegate console --config shop.yaml --config stock.yaml --listen 0.0.0.0:8700 --host console.internal")]
pub(crate) struct ConsoleCommand {
    /// The settings file that an app's services use; repeat the option for each app
    #[arg(long, value_name = "FILE", required = true)]
    config: Vec<PathBuf>,
    /// The address to listen on. The console serves plain HTTP, so put a TLS proxy in front of a non-loopback address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8700")]
    listen: SocketAddr,
    /// A host name that browsers may use for the console, in addition to localhost and IP addresses
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
}

impl ConsoleCommand {
    pub(crate) async fn run(self) -> Result<()> {
        init_logging("tidegate=info");
        let app_settings = self.config.iter().map(Settings::from_file).collect::<Result<_, _>>()?;
        let listener = TcpListener::bind(self.listen)
            .await
            .with_context(|| format!("cannot listen on {}; choose another address with --listen", self.listen))?;
        let console = Console::start(app_settings, self.host).await?;

        let mut address = listener.local_addr()?;
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        writeln!(io::stdout(), "The console is at http://{address}{}", console.login_path())?;
        console.serve(listener).await;
        Ok(())
    }
}
