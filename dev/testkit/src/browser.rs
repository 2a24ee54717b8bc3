//! Headless Chromium, controlled through chromedriver's WebDriver API.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::ports::allocate_port;
use crate::process::Process;
use crate::wait::wait_until;

const TIMEOUT: Duration = Duration::from_secs(30);

const CHROMIUM_FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--window-size=1280,900",
    "--accept-lang=en",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
];

/// One browser window. Dropping it closes the browser.
///
/// # Panics
///
/// Every method panics if a WebDriver command fails, or if what it waits for takes more than 30 seconds.
#[derive(Debug)]
pub struct Browser {
    http_client: reqwest::Client,
    driver_port: u16,
    /// `/SESSION_ID`, or empty until the session is created.
    session_path: String,
    _driver: Process,
}

impl Browser {
    /// Starts chromedriver and a browser whose preferred language is English.
    pub async fn start() -> Self {
        let driver_port = allocate_port();
        let http_client = reqwest::Client::builder().no_proxy().timeout(4 * TIMEOUT).build().unwrap();
        let driver = Process::spawn(Command::new("chromedriver").arg(format!("--port={driver_port}")));
        driver.wait_for_line("started successfully").await;

        let mut flags = CHROMIUM_FLAGS.to_vec();
        // Chromium's sandbox does not start as root, and tests run as root inside their network namespace.
        if is_root_user() {
            flags.push("--no-sandbox");
        }
        let capabilities =
            json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        let mut browser = Self { http_client, driver_port, session_path: String::new(), _driver: driver };
        let request = json!({ "capabilities": { "alwaysMatch": capabilities } });
        let session = browser.send_command("", Some(request)).await.unwrap();
        browser.session_path = format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// Loads `url` in the current tab.
    pub async fn open_url(&self, url: &str) {
        self.send_command("/url", Some(json!({ "url": url }))).await.unwrap();
    }

    /// Opens a tab, and returns the handles of the current tab and of the new tab.
    pub async fn open_second_tab(&self) -> [Value; 2] {
        let current_tab = self.send_command("/window", None).await.unwrap();
        let new_tab = self.send_command("/window/new", Some(json!({}))).await.unwrap()["handle"].take();
        [current_tab, new_tab]
    }

    /// Makes the tab with `handle` the current tab.
    pub async fn switch_to_tab(&self, handle: &Value) {
        self.send_command("/window", Some(json!({ "handle": handle }))).await.unwrap();
    }

    /// Evaluates the JavaScript `expression` in the page, and returns its value.
    pub async fn evaluate_script(&self, expression: &str) -> Value {
        let script = json!({ "script": format!("return {expression}"), "args": [] });
        self.send_command("/execute/sync", Some(script)).await.unwrap()
    }

    /// Clicks the first link or button whose text starts with `label`, or whose `aria-label` equals `label`, and
    /// waits for the next page to load.
    pub async fn click_control(&self, label: &str) {
        self.click_control_within("", label).await;
    }

    /// Like [`click_control`](Self::click_control), but searches only the descendants of `ancestor_xpath`.
    pub async fn click_control_within(&self, ancestor_xpath: &str, label: &str) {
        self.evaluate_script("window.isPreviousPage = true").await;
        let predicate = format!("starts-with(normalize-space(), '{label}') or @aria-label = '{label}'");
        let xpath = format!("{ancestor_xpath}//*[self::a or self::button][{predicate}]");
        self.click_element(&xpath).await;
        self.wait_for_condition("!window.isPreviousPage && document.readyState === 'complete'").await;
    }

    /// Replaces the value of the input named `name` by typing `text`.
    pub async fn fill_input(&self, name: &str, text: &str) {
        self.fill_element(&format!("//*[@name = '{name}']"), text).await;
    }

    /// Replaces the value of the first input that matches `xpath` by typing `text`.
    pub async fn fill_element(&self, xpath: &str, text: &str) {
        self.send_element_command(xpath, "clear", json!({})).await;
        self.send_element_command(xpath, "value", json!({ "text": text })).await;
    }

    /// Clicks the first element that matches `xpath`.
    pub async fn click_element(&self, xpath: &str) {
        self.send_element_command(xpath, "click", json!({})).await;
    }

    /// Waits until the JavaScript expression `condition` is truthy.
    pub async fn wait_for_condition(&self, condition: &str) {
        let script = json!({ "script": format!("return Boolean({condition})"), "args": [] });
        let check_condition =
            async || self.send_command("/execute/sync", Some(script.clone())).await.ok().filter(|value| *value == true);
        // The outer timeout expires first, so that the panic message can include the page's text.
        if tokio::time::timeout(TIMEOUT, wait_until(condition, 2 * TIMEOUT, check_condition)).await.is_err() {
            let page_text = self.evaluate_script("document.body.innerText").await;
            panic!("timed out after {TIMEOUT:?} waiting for {condition}; the page's text is: {page_text}");
        }
    }

    /// Waits until the page shows `text`. Each run of whitespace in the page counts as one space.
    pub async fn wait_for_text(&self, text: &str) {
        let condition = format!(r"document.body.innerText.replace(/\s+/g, ' ').includes({})", json!(text));
        self.wait_for_condition(&condition).await;
    }

    /// Returns the script errors and content security policy violations logged since the previous call.
    pub async fn read_console_errors(&self) -> Vec<Value> {
        let log = self.send_command("/se/log", Some(json!({ "type": "browser" }))).await.unwrap();
        let records = log.as_array().unwrap();
        records.iter().filter(|record| record["source"] != "network" && record["level"] == "SEVERE").cloned().collect()
    }

    /// Saves a screenshot of the window to `path`, as PNG.
    pub async fn save_screenshot(&self, path: &Path) {
        let encoded_image = self.send_command("/screenshot", None).await.unwrap();
        std::fs::write(path, BASE64_STANDARD.decode(encoded_image.as_str().unwrap()).unwrap()).unwrap();
    }

    /// Sends a WebDriver command: a POST if there is a `body`, otherwise a GET. Returns its value or its error message.
    async fn send_command(&self, path: &str, body: Option<Value>) -> Result<Value, String> {
        let url = format!("http://127.0.0.1:{}/session{}{path}", self.driver_port, self.session_path);
        let request = match body {
            Some(body) => self.http_client.post(url).json(&body),
            None => self.http_client.get(url),
        };
        let response = request.send().await.unwrap();
        let is_success = response.status().is_success();
        let value = response.json::<Value>().await.unwrap()["value"].take();
        if is_success { Ok(value) } else { Err(value["message"].to_string()) }
    }

    /// Sends `command` to the first element that matches `xpath`. Retries, because a live update can replace the element.
    async fn send_element_command(&self, xpath: &str, command: &str, body: Value) {
        let attempt_command = async || {
            let element =
                self.send_command("/element", Some(json!({ "using": "xpath", "value": xpath }))).await.ok()?;
            let element_id = element.as_object()?.values().next()?.as_str()?;
            self.send_command(&format!("/element/{element_id}/{command}"), Some(body.clone())).await.ok()
        };
        wait_until(xpath, TIMEOUT, attempt_command).await;
    }

    /// Deletes the WebDriver session with blocking I/O, and waits for the first byte of the response.
    fn delete_session(&self) -> io::Result<()> {
        let request = format!("DELETE /session{} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", self.session_path);
        let mut stream = TcpStream::connect(("127.0.0.1", self.driver_port))?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        stream.write_all(request.as_bytes())?;
        stream.read_exact(&mut [0])
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killing only chromedriver would leave the browser running.
        let _ = self.delete_session();
    }
}

fn is_root_user() -> bool {
    Command::new("id").arg("-u").output().unwrap().stdout == b"0\n"
}
