//! A variant: another version of the target, or of what the agent reads about it.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use trialgate_agents::{Agent, AgentKind, Bundle, BundleFile};
use trialgate_exec::platform::is_executable;
use trialgate_experiments::run::Document;
use trialgate_mcp::Rewrite;
use trialgate_records::{Error, Result};

use super::files::files_under;
use super::{Interface, Target};
use crate::OutputCap;

/// The variant that is the target as it is.
pub const BASE: &str = "base";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Variant {
    #[serde(skip)]
    pub name: String,
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    pub descriptions: BTreeMap<String, String>,
    pub param_descriptions: BTreeMap<String, BTreeMap<String, String>>,
    pub hide_tools: Vec<String>,
    pub bundle: Option<Bundle>,
    pub output_cap: Option<OutputCap>,
    pub prompt_cache: Option<bool>,
}

impl Variant {
    pub(super) fn read(name: &str, document: &Document, target: &Target) -> Result<Self> {
        let mut fields = document.clone();
        let paths = fields.take("bundle").map(|paths| paths.items()).unwrap_or_default();
        let mut variant = Self { name: name.into(), ..fields.parse()? };
        let (what, foreign): (_, &[&str]) = match &target.interface {
            Interface::Cli(_) => {
                ("a CLI", &["url", "descriptions", "param_descriptions", "hide_tools"])
            }
            Interface::Mcp(mcp) if mcp.url.is_some() => ("an HTTP server", &["command", "env"]),
            Interface::Mcp(_) => ("a server on stdio", &["url"]),
        };
        if let Some(key) = foreign.iter().find(|key| document.get(key).is_some()) {
            let error =
                Error::spec(format!("the target is {what}, so `{key}` would change nothing"));
            return Err(document.blame(&[key], error.help("remove it")));
        }
        if variant.command.as_ref().is_some_and(Vec::is_empty) {
            let error = Error::spec("`command` is empty").help("name the program");
            return Err(document.blame(&["command"], error));
        }
        (variant.output_cap.iter().try_for_each(OutputCap::check))
            .map_err(|error| document.blame(&["output_cap"], error))?;
        for path in paths {
            let bundle = Bundle::new(name, Agent::new(AgentKind::Command));
            let source = document.folder(&[]).with_file_name(path.parse::<String>()?);
            add_files(variant.bundle.get_or_insert(bundle), &source)
                .map_err(|error| document.blame(&["bundle"], error))?;
        }
        Ok(variant)
    }

    pub fn rewrite(&self) -> Rewrite {
        let Self { descriptions, param_descriptions, hide_tools, .. } = self.clone();
        Rewrite { descriptions, param_descriptions, hide_tools }
    }

    /// Whether it changes something, and nothing that a reference solution would meet.
    pub fn is_only_read(&self) -> bool {
        let changes_tool = self.command.is_some() || self.url.is_some() || !self.env.is_empty();
        let describes = !self.descriptions.is_empty() || !self.param_descriptions.is_empty();
        let shows = self.bundle.is_some() || !self.hide_tools.is_empty();
        !changes_tool && (describes || shows || self.is_for_models())
    }

    /// Whether it sets what only the model driver has.
    pub fn is_for_models(&self) -> bool {
        self.output_cap.is_some() || self.prompt_cache.is_some()
    }
}

/// Adds a file under its own name, or what a folder holds under its paths from there.
fn add_files(bundle: &mut Bundle, source: &Path) -> Result<()> {
    let top = if source.is_dir() { source } else { source.parent().unwrap_or(source) };
    for (file, bytes) in files_under(source)? {
        let path = file.strip_prefix(top).unwrap_or(&file).to_string_lossy();
        let can_run = file.metadata().is_ok_and(|about| is_executable(&about));
        bundle.files.insert(path.replace('\\', "/"), BundleFile::new(bytes, can_run));
    }
    Ok(())
}
