//! A target: the CLI or MCP server under test.

use std::collections::BTreeMap;
use std::path::Path;

use globset::Glob;
use regex::Regex;
use serde::{Deserialize, Serialize};
use trialgate_experiments::run::Document;
use trialgate_mcp::OAuth;
use trialgate_records::{Error, Result};

use super::Variant;

const SHARED_KEYS: &[&str] = &["kind", "env", "docs", "docs_urls"];
const CLI_KEYS: &[&str] = &["bin", "command", "usage_exit_codes", "usage_patterns"];
const STDIO_KEYS: &[&str] = &["transport", "command", "doc_tools"];
const HTTP_KEYS: &[&str] = &["transport", "url", "headers", "oauth", "doc_tools"];
const USAGE_PATTERNS: [&str; 4] = [
    r"(?i)unknown (option|flag|(sub)?command)",
    "(?i)unrecogni[sz]ed",
    "(?i)did you mean",
    r"(?i)^\s*usage:",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Target {
    /// Variables for the tool alone.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub docs: Vec<String>,
    #[serde(default)]
    pub docs_urls: Vec<String>,
    /// The program and its first arguments; empty for an HTTP server.
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(flatten)]
    pub interface: Interface,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Interface {
    Cli(Cli),
    Mcp(Mcp),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cli {
    pub bin: String,
    pub usage_exit_codes: Vec<i32>,
    pub usage_patterns: Vec<String>,
}

impl Default for Cli {
    fn default() -> Self {
        let usage_patterns = USAGE_PATTERNS.map(Into::into).into();
        Self { bin: String::new(), usage_exit_codes: vec![2], usage_patterns }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mcp {
    /// `None` for a server on stdio.
    pub url: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub oauth: OAuth,
    pub doc_tools: Vec<String>,
}

impl Target {
    pub(super) fn read(name: &str, document: Document) -> Result<Self> {
        let refuse = |key: &str, cause: &str, help: &str| {
            document.blame(&[key], Error::spec(cause).help(help))
        };
        let has_url = document.value.get("url").is_some();
        let transport = document.value["transport"].as_str();
        let own_keys = match (document.value["kind"].as_str(), transport, has_url) {
            (Some("cli"), ..) => CLI_KEYS,
            (Some("mcp"), Some("stdio"), _) | (Some("mcp"), None, false) => STDIO_KEYS,
            (Some("mcp"), Some("http") | None, _) => HTTP_KEYS,
            (Some("mcp"), Some(other), _) => {
                let cause = format!("unsupported-transport: `{other}`");
                return Err(refuse(
                    "transport",
                    &cause,
                    "use `stdio`, or `http` (Streamable HTTP)",
                ));
            }
            _ => return Err(refuse("kind", "a target needs a `kind`", "set it to `cli` or `mcp`")),
        };
        document.allow_keys(&[SHARED_KEYS, own_keys].concat())?;
        let mut target: Self = document.parse()?;
        for glob in &target.docs {
            Glob::new(glob).map_err(|it| refuse("docs", &it.to_string(), "correct the glob"))?;
        }
        match &mut target.interface {
            Interface::Cli(cli) => {
                if cli.bin.is_empty() {
                    cli.bin = name.into();
                }
                if Path::new(&cli.bin).file_name().is_none_or(|it| it != cli.bin.as_str()) {
                    let help = "give the name that the agent types; the path goes in `command`";
                    return Err(refuse("bin", "`bin` is a path", help));
                }
                if target.command.is_empty() {
                    target.command.push(cli.bin.clone());
                }
                for pattern in &cli.usage_patterns {
                    Regex::new(pattern)
                        .map_err(|it| refuse("usage_patterns", &it.to_string(), "correct it"))?;
                }
            }
            Interface::Mcp(mcp) if mcp.url.is_none() && target.command.is_empty() => {
                let help = "give `command` for stdio, or `url` for HTTP";
                return Err(refuse("kind", "there is no way to reach the server", help));
            }
            Interface::Mcp(_) => {}
        }
        Ok(target)
    }

    pub fn cli(&self) -> Option<&Cli> {
        if let Interface::Cli(cli) = &self.interface { Some(cli) } else { None }
    }

    /// The tool as `variant` changes it.
    pub fn changed_by(&self, variant: &Variant, root: &Path) -> Self {
        let mut target = self.clone();
        target.env.extend(variant.env.clone());
        if let Some(command) = &variant.command {
            target.command.clone_from(command);
        }
        if let (Interface::Mcp(mcp), Some(url)) = (&mut target.interface, &variant.url) {
            mcp.url = Some(url.clone());
        }
        Self { command: anchored(target.command, root), ..target }
    }
}

/// `argv` for a sandbox: the files that it names from `root` get their whole paths.
pub(crate) fn anchored(mut argv: Vec<String>, root: &Path) -> Vec<String> {
    for (at, word) in argv.iter_mut().enumerate() {
        let is_on_path = at == 0 && !word.contains(std::path::is_separator);
        if !is_on_path && root.join(&*word).is_file() {
            *word = root.join(&*word).to_string_lossy().into();
        }
    }
    argv
}
