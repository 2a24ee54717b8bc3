//! Merges the files of one configuration in Spring's order: bootstrap and application files, profiles, and imports.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::error::SettingsError;
use crate::files::read_documents;
use crate::key::parse_key;
use crate::profiles::{is_document_active, resolve_active_profiles};
use crate::properties::{Environment, Properties};
use crate::property::Property;
use crate::values::{parse_path, split_list};

/// The extensions of files with one name, in order of precedence, lowest first.
const EXTENSIONS: &[&str] = &["yaml", "yml", "properties"];
/// The names that form one configuration, in order of precedence, lowest first.
const SPRING_STEMS: &[&str] = &["bootstrap", "application"];
const IMPORT_KEY: &str = "spring.config.import";

/// Reads the YAML or `.properties` file at `path`, the files of its active profiles and its imports, and merges the
/// documents that are active. If the file is `bootstrap.*` or `application.*`, all such files next to it are read.
///
/// # Errors
///
/// Fails if a file cannot be read or parsed, if an import that is not optional cannot be followed, if a
/// `spring.profiles` key has a placeholder that cannot be resolved, or if a profile expression is malformed.
pub fn load_properties<'e>(path: &Path, environment: Environment<'e>) -> Result<Properties<'e>, SettingsError> {
    let base_directory = path.parent().unwrap_or(path);
    let mut properties = Properties::from_pairs(&[], environment);
    for paths in list_file_groups(path) {
        // The first pass finds the profiles, which a bootstrap file can set for the application files but not conversely.
        let unconditional_properties = Loader::new(properties.clone(), base_directory, None).load_files(&paths)?;
        let active_profiles = resolve_active_profiles(&unconditional_properties)?;
        properties = Loader::new(properties, base_directory, Some(&active_profiles)).load_files(&paths)?;
    }
    Ok(properties)
}

/// Returns the files that form one configuration with `path`, grouped by name, in order of precedence.
fn list_file_groups(path: &Path) -> Vec<Vec<PathBuf>> {
    let groups: Vec<_> = SPRING_STEMS.iter().map(|stem| list_existing_files(path, stem)).collect();
    if groups.iter().flatten().any(|member| member == path) { groups } else { vec![vec![path.to_owned()]] }
}

/// Returns the files next to `sibling_path` whose name without its extension is `stem`.
fn list_existing_files(sibling_path: &Path, stem: &str) -> Vec<PathBuf> {
    let paths = EXTENSIONS.iter().map(|extension| sibling_path.with_file_name(format!("{stem}.{extension}")));
    paths.filter(|path| path.is_file()).collect()
}

struct Loader<'l, 'e> {
    properties: Properties<'e>,
    /// The directory of the settings file, at which `file:` and `classpath:` imports start.
    base_directory: &'l Path,
    /// `None` in the pass that determines them.
    active_profiles: Option<&'l [String]>,
    /// A file is read only once, which also ends a cycle of imports.
    visited_paths: HashSet<PathBuf>,
}

impl<'l, 'e> Loader<'l, 'e> {
    fn new(properties: Properties<'e>, base_directory: &'l Path, active_profiles: Option<&'l [String]>) -> Self {
        Self { properties, base_directory, active_profiles, visited_paths: HashSet::new() }
    }

    fn load_files(mut self, paths: &[PathBuf]) -> Result<Properties<'e>, SettingsError> {
        self.append_with_profiles(paths)?;
        Ok(self.properties)
    }

    /// Appends `paths`, which differ only in their extensions, and then their profile-specific files.
    fn append_with_profiles(&mut self, paths: &[PathBuf]) -> Result<(), SettingsError> {
        let Some(first_path) = paths.first() else { return Ok(()) };
        let stem = first_path.file_stem().unwrap_or_default().to_string_lossy();
        let profiles = self.active_profiles.unwrap_or_default().iter();
        let profile_paths = profiles.flat_map(|profile| list_existing_files(first_path, &format!("{stem}-{profile}")));
        paths.iter().cloned().chain(profile_paths).try_for_each(|path| self.append_file(&path))
    }

    /// Appends each active document of the file at `path`, followed by its imports, which override it.
    fn append_file(&mut self, path: &Path) -> Result<(), SettingsError> {
        if !self.visited_paths.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned())) {
            return Ok(());
        }
        let import_key = parse_key(IMPORT_KEY);
        for document in read_documents(path)? {
            if is_document_active(&document, self.active_profiles, self.properties.environment)? {
                let import = document.iter().rfind(|property| property.key == import_key).cloned();
                self.properties.entries.extend(document);
                if let Some(import) = import {
                    self.append_imports(&import, path)?;
                }
            }
        }
        Ok(())
    }

    /// Follows the locations in `import`, which is a property of the file at `declaring_path`.
    fn append_imports(&mut self, import: &Property, declaring_path: &Path) -> Result<(), SettingsError> {
        for written_location in split_list(&import.value) {
            let is_optional = written_location.starts_with("optional:");
            let location = Property { value: written_location, ..import.clone() };
            let error = match self.properties.resolve_value(&location) {
                Ok(text) => match self.resolve_import(text.trim_start_matches("optional:"), declaring_path) {
                    Import::Files(paths) => {
                        self.append_with_profiles(&paths)?;
                        continue;
                    }
                    Import::Missing(_) if is_optional => continue,
                    Import::Missing(path) => {
                        import.create_error(format!("names {}, which does not exist", path.display()))
                    }
                    Import::Unsupported { prefix } => {
                        let message = "which is not read; if it has Sentinel's keys, copy them to this file";
                        let error = import.create_error(format!("names a `{prefix}:` location, {message}"));
                        // In Java too, an import from Nacos that yields nothing is only a warning.
                        if prefix == "nacos" {
                            self.properties.warnings.push(error);
                            continue;
                        }
                        error
                    }
                },
                Err(error) => error,
            };
            if !is_optional {
                return Err(error);
            }
            self.properties.warnings.push(error);
        }
        Ok(())
    }

    fn resolve_import(&self, location: &str, declaring_path: &Path) -> Import {
        let path = match location.split_once(':') {
            Some(("file" | "classpath", _)) => self.base_directory.join(parse_path(location)),
            // One letter before a colon is a drive on Windows.
            Some((prefix, _)) if prefix.len() > 1 => return Import::Unsupported { prefix: prefix.to_owned() },
            _ => declaring_path.with_file_name(location),
        };
        if path.is_dir() {
            Import::Files(list_existing_files(&path.join("application"), "application"))
        } else if path.is_file() {
            Import::Files(vec![path])
        } else {
            Import::Missing(path)
        }
    }
}

enum Import {
    /// Files that differ only in their extensions.
    Files(Vec<PathBuf>),
    Missing(PathBuf),
    /// Only the prefix is kept, because the rest of a URL may have credentials.
    Unsupported {
        prefix: String,
    },
}
