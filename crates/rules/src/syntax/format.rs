//! The document formats.

use std::fmt;
use std::str::FromStr;

/// The syntax of a document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// JSON, optionally with comments, trailing commas, single quotes and unquoted keys.
    Json,
    /// YAML, with aliases and merge keys.
    Yaml,
    /// Spring Cloud Alibaba's XML. It can be decoded but not edited.
    Xml,
}

impl Format {
    /// Returns the format that the extension of a file name, data ID or key indicates, if any.
    pub fn from_file_name(name: &str) -> Option<Self> {
        let (_, extension) = name.rsplit_once('.')?;
        extension.parse().ok()
    }

    /// Detects the format from the first character of `text` that is not white space or a byte order mark.
    pub(crate) fn from_content(text: &str) -> Self {
        match text.chars().find(|character| !character.is_whitespace() && *character != '\u{feff}') {
            Some('[' | '{' | '/') | None => Self::Json,
            Some('<') => Self::Xml,
            Some(_) => Self::Yaml,
        }
    }
}

impl FromStr for Format {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name.to_ascii_lowercase().as_str() {
            "json" | "jsonc" | "json5" => Ok(Self::Json),
            "yaml" | "yml" => Ok(Self::Yaml),
            "xml" => Ok(Self::Xml),
            _ => Err(format!("{name:?} is not a format; use json, yaml or xml")),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Json => "JSON",
            Self::Yaml => "YAML",
            Self::Xml => "XML",
        })
    }
}
