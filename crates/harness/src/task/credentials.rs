//! Keeps credentials out of stored tasks. They are refused, as a redacted task is another task.

use trialgate_records::{Error, Result};
use trialgate_redact::{environment_redactor, has_vendor_token};

use super::{RepoTask, globs};
use crate::pattern;

impl RepoTask {
    /// Refuses a vendor's token, a private key or one of our own secrets in any file. Source code
    /// is full of stand-ins such as `password = "x"`, so only settings are held to those shapes.
    pub(crate) fn check_credentials(&self) -> Result<()> {
        let allowed = globs(&self.spec.meta.credentials_allow, "meta.credentials_allow")?;
        let strict = environment_redactor();
        let ours = strict.clone().without_shapes();
        let settings = match &self.written {
            Some(file) => (file.name, file.bytes.clone()),
            None => ("task.toml", toml::to_string(&self.spec).map_err(Error::spec)?.into_bytes()),
        };
        let own = [(settings.0, &settings.1[..]), ("instruction.md", self.instruction.as_bytes())];
        let files = self.files.iter().map(|(path, file)| (&**path, &file.bytes[..]));
        for (path, bytes) in own.into_iter().chain(files).filter(|it| !allowed.is_match(it.0)) {
            let holds_settings = pattern!(
                r"^task\.(toml|json)$|(^|/)(\.env(rc|\.local)?|\.(npm|net|pypi)rc|\.git-credentials|credentials)$"
            );
            let redactor = if holds_settings.is_match(path) { &strict } else { &ours };
            let holds_one = |text: &str| {
                has_vendor_token(text)
                    || pattern!(r"PRIVATE KEY-----(\s|\\n)+[A-Za-z0-9+/]{40}").is_match(text)
                    || redactor.redact(text) != text
            };
            let text = String::from_utf8_lossy(bytes);
            if holds_one(&text) {
                let line = text.lines().position(holds_one);
                let line = line.map(|at| format!(", line {},", at + 1)).unwrap_or_default();
                let cause = format!("{path}{line} holds a credential, which would be stored");
                return Err(Error::input(cause).help(
                    "take it out, and pass it in `env` as `NAME = \"${NAME}\"`; if it is no \
                     secret, list the file in `meta.credentials_allow`",
                ));
            }
        }
        Ok(())
    }
}
