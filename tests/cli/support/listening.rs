//! Commands that listen on a port: `serve` and `proxy`.

use std::io::{BufRead, BufReader};
use std::ops::{Deref, DerefMut};
use std::process::Child;

use serde_json::Value;

use super::{Project, Ran};

/// The process of such a command, which is killed when dropped.
pub struct Listening(Child);

impl Listening {
    /// Starts one on a free port. Also returns its `127.0.0.1:PORT`, and all that it announced.
    pub fn start(project: &Project, arguments: &str) -> (Self, String, Value) {
        let (mut child, mut line) =
            (project.start(&format!("{arguments} --port 0 --json")), String::new());
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "{:?}", Ran::from(child.wait_with_output().unwrap()));
        let announced: Value = serde_json::from_str(&line).unwrap();
        (Self(child), announced["url"].as_str().unwrap().replace("http://", ""), announced)
    }
}

impl Deref for Listening {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.0
    }
}

impl DerefMut for Listening {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.0
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
