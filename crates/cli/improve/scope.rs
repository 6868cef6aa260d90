//! The flags that every `improve` command shares.

use std::env;
use std::path::PathBuf;

use trialgate::capture::RepoScope;
use trialgate::improve::Scope;
use trialgate::improve::views::Hints;
use trialgate::records::quoted;
use trialgate::{Error, Result};

#[derive(clap::Args)]
pub struct ScopeArgs {
    /// A date, a while ago such as 7d, `today` or `all` [default: 14d of sessions; for `check`, 30d of changes]
    #[arg(long, global = true, value_name = "WHEN")]
    since: Option<String>,
    /// Whose sessions to read [default: this repository's]
    #[arg(long, global = true, value_name = "DIR|all")]
    repo: Option<String>,
    /// Only these agents, such as claude-code or codex
    #[arg(short, long, global = true, value_name = "AGENT", value_delimiter = ',')]
    agent: Vec<String>,
    /// Also count the sessions that a program started
    #[arg(long, global = true)]
    headless: bool,
    /// Wait until new transcripts are ingested, rather than answer after 1.5 s
    #[arg(long, global = true)]
    pub fresh: bool,
}

impl ScopeArgs {
    pub fn scope(&self, usual_window: &str) -> Result<Scope> {
        let since = self.since.as_deref().unwrap_or(usual_window);
        let bad = |help| Error::usage(format!("`--since {since}` is not a time")).help(help);
        let known =
            |agent: &String| if agent == "claude" { "claude-code" } else { agent.trim() }.into();
        Ok(Scope {
            since: crate::capture::since(since).map_err(bad)?,
            repo: RepoScope::new(self.repo.as_deref())?,
            agents: self.agent.iter().map(known).collect(),
            headless: self.headless,
        })
    }

    pub fn hints(&self) -> Hints {
        let flag = |name: &str, value: &String| format!(" --{name} {}", quoted(value));
        let flags = (self.repo.iter().map(|repo| flag("repo", repo)))
            .chain(self.agent.iter().map(|agent| flag("agent", agent)))
            .chain(self.headless.then(|| " --headless".into()));
        Hints {
            scope_flags: flags.collect(),
            window_flag: self.since.iter().map(|since| flag("since", since)).collect(),
            can_run_agent: can_run_agent(),
        }
    }
}

/// Whether a key is set, or an agent's program has logged in. Neither is read.
fn can_run_agent() -> bool {
    let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
    let keys = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN CODEX_API_KEY OPENAI_API_KEY";
    let logins = [
        ("CLAUDE_CONFIG_DIR", ".claude", ".credentials.json"),
        ("CODEX_HOME", ".codex", "auth.json"),
    ];
    keys.split(' ').any(|name| variable(name).is_some())
        || logins.into_iter().any(|(name, usual, file)| {
            let folder =
                variable(name).map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(usual)));
            folder.is_some_and(|folder| folder.join(file).exists())
        })
}
