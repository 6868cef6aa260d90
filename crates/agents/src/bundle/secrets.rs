//! Takes the credentials out of a bundle.

use std::borrow::Cow;
use std::collections::BTreeMap;

use trialgate_redact::{Redactor, environment_redactor, is_secret_name};

use super::{Bundle, BundleFile, Snapshot};

impl Bundle {
    /// A variable that holds a credential becomes `${NAME}`, to be read when the agent runs.
    /// Anywhere else, a credential is redacted. Each gets a note.
    pub(super) fn without_secrets(mut self) -> Snapshot {
        let mut cleaner = Cleaner { redactor: environment_redactor(), notes: Vec::new() };
        let agent = &mut self.agent;
        cleaner.refer(&mut agent.env);
        for server in agent.mcp_servers.values_mut() {
            cleaner.refer(&mut server.env);
            cleaner.refer(&mut server.headers);
            for text in server.args.iter_mut().chain(&mut server.url) {
                cleaner.redact(text, "an MCP server's settings");
            }
        }
        for text in agent.flags.iter_mut().chain(&mut agent.command) {
            cleaner.redact(text, "the agent's command line");
        }
        for (path, file) in &mut self.files {
            if let BundleFile::Text { text, .. } = file {
                cleaner.redact(text, path);
            }
        }
        Snapshot { bundle: self, notes: cleaner.notes }
    }
}

struct Cleaner {
    redactor: Redactor,
    notes: Vec<String>,
}

impl Cleaner {
    fn refer(&mut self, table: &mut BTreeMap<String, String>) {
        for (name, value) in table {
            // Settings such as `USE_AUTH = "1"` have a secret's name too.
            let is_setting = matches!(value.as_str(), "true" | "false")
                || (value.len() < 8 && value.bytes().all(|byte| byte.is_ascii_digit()));
            let is_named = is_secret_name(name) && !is_setting && !value.contains("${");
            if is_named || self.redactor.redact(value) != *value {
                self.redactor = self.redactor.clone().with_secret(value);
                let variable = name.to_uppercase().replace('-', "_");
                *value = format!("${{{variable}}}");
                self.notes.push(format!(
                    "`{name}` holds a credential, which is not stored: set {variable} when you run"
                ));
            }
        }
    }

    fn redact(&mut self, text: &mut String, place: &str) {
        if let Cow::Owned(cleaned) = self.redactor.redact(text)
            && cleaned != *text
        {
            *text = cleaned;
            self.notes.push(format!(
                "a credential in {place} was redacted, for trials too: pass it as a variable in `env`"
            ));
        }
    }
}
