//! Selects a Nacos server, and builds its command line.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::credentials::PASSWORD;
use crate::stores::context::ServerContext;

/// Java's Nacos has a fixed name for its administrator.
pub(crate) const NACOS_USER: &str = "nacos";
/// A request with this header skips authentication on Java's Nacos.
pub(super) const IDENTITY_HEADER: (&str, &str) = ("testkit", "trusted");
const TOKEN_SECRET: &str = "MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5MDEyMw==";
const TOKEN_LIFETIME_SECONDS: &str = "3";

/// The server that [`Store::Nacos`](crate::Store::Nacos) runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NacosKind {
    /// r-nacos.
    RNacos,
    /// Alibaba's Nacos 2.
    Java2,
    /// Alibaba's Nacos 3.
    Java3,
}

impl NacosKind {
    /// Inspects the installation that `NACOS_HOME` names.
    ///
    /// # Panics
    ///
    /// Panics if `NACOS_HOME` is set and is not a Nacos installation.
    pub fn detect() -> Self {
        let Some(home) = get_nacos_home() else { return Self::RNacos };
        let properties = fs::read_to_string(home.join("conf/application.properties"))
            .expect("NACOS_HOME should have conf/application.properties");
        if properties.contains("nacos.server.main.port") { Self::Java3 } else { Self::Java2 }
    }
}

/// Returns whether the tests run on Alibaba's server. If they do not, it reports that `test_name` did not run.
pub fn require_java_nacos(test_name: &str) -> bool {
    let is_java = NacosKind::detect() != NacosKind::RNacos;
    if !is_java {
        // The test harness would capture `eprintln!`.
        let message = format!("NOT RUN: {test_name} needs Alibaba's Nacos; set NACOS_HOME\n");
        std::io::stderr().write_all(message.as_bytes()).unwrap();
    }
    is_java
}

fn get_nacos_home() -> Option<PathBuf> {
    env::var_os("NACOS_HOME").filter(|home| !home.is_empty()).map(PathBuf::from)
}

pub(super) fn build_command(server: &ServerContext) -> Command {
    match get_nacos_home() {
        Some(home) => build_java_command(server, &home),
        None => build_rnacos_command(server),
    }
}

fn build_rnacos_command(server: &ServerContext) -> Command {
    let mut command = Command::new("rnacos");
    command.envs([
        ("RNACOS_SDK_HOST", "127.0.0.1"),
        ("RNACOS_HTTP_PORT", &server.port.to_string()),
        ("RNACOS_HTTP_CONSOLE_PORT", "0"),
        ("RNACOS_HTTP_WORKERS", "1"),
        ("RNACOS_DATA_DIR", "data"),
        ("RNACOS_ENABLE_METRICS", "false"),
        ("RNACOS_ENABLE_OPEN_API_AUTH", &server.is_secured.to_string()),
        ("RNACOS_API_LOGIN_TIMEOUT", TOKEN_LIFETIME_SECONDS),
        ("RNACOS_API_LOGIN_ONE_MINUTE_LIMIT", "10000"),
        ("RNACOS_INIT_ADMIN_USERNAME", NACOS_USER),
        ("RNACOS_INIT_ADMIN_PASSWORD", PASSWORD),
        ("RUST_LOG", "warn"),
    ]);
    command
}

/// Runs the installation standalone, on Derby, with its data and logs in the server's directory.
fn build_java_command(server: &ServerContext, home: &Path) -> Command {
    let directory = server.directory.path();
    fs::create_dir_all(directory.join("conf")).unwrap();
    for file in fs::read_dir(home.join("conf")).unwrap().flatten() {
        fs::copy(file.path(), directory.join("conf").join(file.file_name())).unwrap();
    }
    let directory = directory.display();
    let ServerContext { port, is_secured, .. } = server;
    let (identity_key, identity_value) = IDENTITY_HEADER;
    let mut properties = vec![
        "nacos.standalone=true".to_owned(),
        "nacos.inetutils.ip-address=127.0.0.1".to_owned(),
        format!("nacos.home={directory}"),
        format!("user.home={directory}"),
        format!("loader.path={}", home.join("plugins").display()),
        format!("nacos.core.auth.enabled={is_secured}"),
        format!("nacos.core.auth.server.identity.key={identity_key}"),
        format!("nacos.core.auth.server.identity.value={identity_value}"),
    ];
    // Nacos 3.3 has moved the token's keys to the second prefix.
    for prefix in ["nacos.core.auth.plugin.nacos", "nacos.plugin.auth.nacos"] {
        properties.push(format!("{prefix}.token.secret.key={TOKEN_SECRET}"));
        properties.push(format!("{prefix}.token.expire.seconds={TOKEN_LIFETIME_SECONDS}"));
    }
    if NacosKind::detect() == NacosKind::Java3 {
        properties.push(format!("nacos.server.main.port={port}"));
        properties.push(format!("nacos.core.auth.admin.enabled={is_secured}"));
        // Without the web console and the AI registry, which take further ports.
        properties.push("nacos.deployment.type=server".to_owned());
        properties.push("nacos.functionMode=microservice".to_owned());
    } else {
        properties.push(format!("server.port={port}"));
    }
    // Java's Nacos speaks TLS on its usual gRPC port.
    if server.tls_port.is_some() {
        let tls_properties = [
            "enableTls=true".to_owned(),
            "mutualAuthEnable=true".to_owned(),
            "compatibility=false".to_owned(),
            "trustAll=false".to_owned(),
            format!("certChainFile=file:{directory}/server.pem"),
            format!("certPrivateKey=file:{directory}/server.key"),
            format!("trustCollectionCertFile=file:{directory}/ca.pem"),
        ];
        properties.extend(tls_properties.map(|property| format!("nacos.remote.server.rpc.tls.{property}")));
    }

    let mut command = Command::new("java");
    command.args(["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]);
    command.args(["lang", "lang.reflect", "util"].map(|name| format!("--add-opens=java.base/java.{name}=ALL-UNNAMED")));
    command.args(properties.iter().map(|property| format!("-D{property}")));
    command.arg("-jar").arg(home.join("target/nacos-server.jar"));
    command.args(["--spring.config.additional-location=file:conf/", "--logging.config=conf/nacos-logback.xml"]);
    command
}
