//! The JSON Schemas (draft 2020-12) that Tidegate validates rules against.
//!
//! The schema of each rule type describes an array, and defines one rule under `#/$defs/rule`. The ServiceComb schema
//! has one definition for each policy kind, such as `#/$defs/retry`. The bundle schema refers to the other schemas by
//! file name, so the files must stay in one directory.
//!
//! ```
//! let (file_name, text) = tidegate_schemas::FILES[0];
//! assert_eq!(file_name, "flow.schema.json");
//! assert!(text.contains("maxQueueingTimeMs"));
//! ```

macro_rules! embed_files {
    ($($file_name:literal),* $(,)?) => { &[$(($file_name, include_str!(concat!("../", $file_name)))),*] };
}

/// The file name and the JSON text of each schema.
pub const FILES: &[(&str, &str)] = embed_files![
    "flow.schema.json",
    "degrade.schema.json",
    "param-flow.schema.json",
    "system.schema.json",
    "authority.schema.json",
    "gw-flow.schema.json",
    "gw-api-group.schema.json",
    "bundle.schema.json",
    "servicecomb.schema.json",
];
