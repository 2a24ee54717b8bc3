//! The web console. It edits the stores directly, and instances report to it.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = tidegate::Settings::from_file("tidegate.yaml")?;
//! let console = tidegate_console::Console::start(vec![settings], Vec::new()).await?;
//! println!("http://127.0.0.1:8700{}", console.login_path());
//! console.serve(tokio::net::TcpListener::bind("127.0.0.1:8700").await?).await;
//! # Ok(()) }
//! ```

mod app;
mod auth;
mod clock;
mod console;
mod digest;
mod document;
mod error;
mod forms;
mod history;
mod latest_read;
mod page_error;
mod pages;
mod params;
mod report_store;
mod request_context;
mod routes;
mod state;
mod time_series;
mod view;

pub use console::Console;
pub use error::Error;
