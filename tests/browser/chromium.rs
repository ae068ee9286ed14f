//! A headless Chromium with one tab, driven by its DevTools protocol over a pipe, so that no port is opened.

use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::common::wait_until;

const OPTIONS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run --log-level=3 \
    --disable-background-networking --disable-component-update --disable-sync --disable-dev-shm-usage";

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Tab {
    browser: Child,
    pipe: BufReader<UnixStream>,
    target: Value,
    calls: u64,
    _profile: TempDir,
}

impl Tab {
    /// `CHROMIUM` names the browser, if it is not `chromium` on the PATH.
    pub fn open(page: &Path) -> Self {
        let (profile, (ours, theirs)) = (TempDir::new().unwrap(), UnixStream::pair().unwrap());
        ours.set_read_timeout(Some(PATIENCE)).unwrap();
        let browser = Command::new("sh")
            // Chromium listens on descriptor 3 and answers on 4.
            .args(["-c", r#"exec "${CHROMIUM:-chromium}" "$@" 3<&0 4>&0 </dev/null"#, "sh"])
            .args(OPTIONS.split(' '))
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.path().display()))
            .stdin(OwnedFd::from(theirs))
            .spawn()
            .unwrap();
        let mut tab = Self { browser, pipe: BufReader::new(ours), target: Value::Null, calls: 0, _profile: profile };
        let id = tab.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        tab.target = tab.call("Target.attachToTarget", json!({"targetId": id, "flatten": true}))["sessionId"].take();
        for domain in ["Runtime", "Log", "Network"] {
            tab.call(&format!("{domain}.enable"), json!({}));
        }
        tab.call("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        wait_until("the page is drawn", || tab.count("#rows input") == 1 && tab.count("#status") == 0);
        tab
    }

    /// Panics at any script error, logged error or request to a network that came before the answer.
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if !self.target.is_null() {
            request["sessionId"] = self.target.clone();
        }
        write!(self.pipe.get_mut(), "{request}\0").ok();
        loop {
            let mut bytes = Vec::new();
            self.pipe.read_until(0, &mut bytes).ok();
            assert_eq!(bytes.pop(), Some(0), "Chromium does not answer. Install it, or name it in CHROMIUM");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            let is_wrong = message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
                || message["params"]["request"]["url"].as_str().is_some_and(|url| url.starts_with("http"))
                || message["result"]["exceptionDetails"].is_object()
                || message["error"].is_object();
            assert!(!is_wrong, "{method}: {message}");
            if message["id"] == self.calls {
                return message["result"].take();
            }
        }
    }

    pub fn eval(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true}))["result"]["value"].take()
    }

    pub fn texts(&mut self, selector: &str) -> Vec<String> {
        let script = format!("[...document.querySelectorAll({})].map(it => it.textContent)", json!(selector));
        serde_json::from_value(self.eval(&script)).unwrap()
    }

    pub fn count(&mut self, selector: &str) -> usize {
        self.texts(selector).len()
    }

    /// With the mouse, so that whatever covers it takes the click instead.
    pub fn click(&mut self, selector: &str) {
        let centre = self.eval(&format!(
            "{{ const it = document.querySelector({}); it.scrollIntoView({{block: 'center', inline: 'center'}});
                const box = it.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        ));
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": centre[0], "y": centre[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    /// Types over what the search box holds, and returns what the table then says of itself.
    pub fn search(&mut self, text: &str) -> String {
        self.eval("{ const box = document.querySelector('#rows input'); box.focus(); box.select() }");
        self.call("Input.insertText", json!({"text": text}));
        self.position()
    }

    /// "Rows 1 to 50 of 220"
    pub fn position(&mut self) -> String {
        self.texts("#rows .pager span, #rows .drawn > div > .note").concat()
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        // It leaves, with its helpers, when the pipe closes.
        self.pipe.get_ref().shutdown(std::net::Shutdown::Both).ok();
        if std::thread::panicking() {
            self.browser.kill().ok();
        }
        self.browser.wait().ok();
    }
}
