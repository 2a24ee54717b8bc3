//! Tidegate rules from a local file.
//!
//! ```
//! use tidegate_datasource_core::Binding;
//! use tidegate_datasource_file::FileSource;
//!
//! let binding = Binding::new("dev", FileSource::new("rules.json"));
//! ```

mod read;
mod source;
mod watcher;
mod write;

pub use source::FileSource;
pub use watcher::FileWatcher;
