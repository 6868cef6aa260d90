//! What `improve`, `improve fix` and `improve check` print.

mod check;
mod fix;
mod issues;

use trialgate_capture::views::local_time;
use trialgate_records::counted;

pub use check::{CheckView, MoveView};
pub use fix::FixView;
pub use issues::IssuesView;

use crate::Covered;

/// What the commands that are suggested depend on.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The flags that gave this scope's repository, agents and launches, each after a space.
    pub scope_flags: String,
    /// Likewise, the flag that gave its window.
    pub window_flag: String,
    /// Whether an agent has the credentials to run an A/B test.
    pub can_run_agent: bool,
}

impl Hints {
    /// The ways to test a new line for `agent`: what each does, and its command.
    fn tests(&self, agent: &str) -> Vec<(&'static str, String)> {
        let agent = if agent == "codex" { " -a codex" } else { "" };
        let experiment = format!("trialgate harness compare git:HEAD current{agent}");
        let experiment = self.can_run_agent.then_some(("A/B it", experiment));
        let check =
            ("commit, use it, then", format!("trialgate improve check{}", self.scope_flags));
        experiment.into_iter().chain([check]).collect()
    }
}

impl Covered {
    /// `window` is what lies between the count and the date.
    fn describe(&self, window: &str) -> String {
        let since = local_time(self.since, "%F %R");
        let since = if since.is_empty() { "the start".into() } else { since };
        let repo =
            self.repo.as_ref().map_or("all repositories".into(), |it| it.display().to_string());
        let agents: Vec<_> =
            self.agents.iter().map(|(agent, count)| format!("{count} {agent}")).collect();
        let agents =
            if agents.is_empty() { String::new() } else { format!(" ({})", agents.join(", ")) };
        let headless = match self.headless_left_out {
            0 => String::new(),
            count => format!(" {count} headless left out; `--headless` counts them."),
        };
        format!(
            "{}{agents} {window} {since}, in {repo}.{headless}",
            counted(self.sessions, "session")
        )
    }
}
