//! A new suite of a skill's prompts.

use std::path::Path;

use trialgate_agents::{Agent, AgentKind, Settings};
use trialgate_experiments::run::Document;
use trialgate_records::Result;

use super::{Content, Init};
use crate::suite::paths::{SUITE_FILE, path_from, project_root, shown};
use crate::suite::{Purpose, SuiteType};
use crate::trigger::{DEFAULT_PROMPTS, Prompt, Prompts, Skill, TRIGGERS_FILE};

/// What a triggers suite is made from.
#[derive(Clone, Debug)]
pub struct FromSkill {
    /// The skill.
    pub skill: Skill,
    /// Prompts that should load it.
    pub should: Vec<String>,
    /// Prompts that should not.
    pub should_not: Vec<String>,
}

impl FromSkill {
    pub(super) async fn content(&self, init: &Init, place: &Path) -> Result<Content> {
        let mut content =
            Content::new(SuiteType::Triggers, init.purpose.unwrap_or(Purpose::Regression));
        let own_file = self.skill.folder.join(TRIGGERS_FILE);
        let has_none = self.should.is_empty() && self.should_not.is_empty();
        let mut trials = init.trials.map(u32::from);
        let mut pointer = None;
        if has_none && init.author.is_none() && own_file.exists() {
            content.count = Prompts::read(&own_file)?.all().count();
            content.notes.push(format!("its prompts are those of {}", shown(&own_file)));
            pointer = Some(path_from(place, &own_file));
        } else {
            let mut prompts = self.prompts(init, &mut content).await?;
            // One place says how many runs there are.
            prompts.k = init.trials.unwrap_or(prompts.k);
            trials = None;
            content.files.push((TRIGGERS_FILE, prompts.text()?));
        }
        let keys =
            [("skill", path_from(place, &self.skill.folder).into()), ("triggers", pointer.into())];
        content.files.push((SUITE_FILE, init.agent_suite(&content, trials, &keys)?));

        let setup =
            Settings::of_project(project_root(&init.here))?.overridden(init.agent.as_deref(), None);
        let name = setup.agent.as_deref().unwrap_or(AgentKind::ClaudeCode.as_str());
        let needs = match Agent::named(name, setup.command.as_deref())?.kind {
            AgentKind::ClaudeCode => Some(("@anthropic-ai/claude-code", "ANTHROPIC_API_KEY")),
            AgentKind::Codex => Some(("@openai/codex", "OPENAI_API_KEY")),
            AgentKind::Command => None,
        };
        content.package = needs.map(|(package, _)| package);
        content.keys.extend(needs.map(|(_, key)| key.into()));
        Ok(content)
    }

    async fn prompts(&self, init: &Init, content: &mut Content) -> Result<Prompts> {
        let listed = |texts: &[String]| texts.iter().map(|text| Prompt::new(text)).collect();
        let mut prompts = Prompts {
            should: listed(&self.should),
            should_not: listed(&self.should_not),
            ..Prompts::default()
        };
        let given = prompts.all().count();
        if given > 0 {
            let value = serde_json::to_value(&prompts).unwrap_or_default();
            Prompts::of(&Document::inline(value, "--should or --should-not", &init.here))?;
        }
        if let Some(author) = &init.author {
            prompts.fill(&self.skill, author, DEFAULT_PROMPTS).await?;
        }
        content.count = prompts.all().count();
        content.drafts = content.count - given;
        if content.count == 0 {
            content.todo = Some(TRIGGERS_FILE);
            prompts.should.push(Prompt::new("TODO: a request that should load the skill"));
            prompts.should_not.push(Prompt::new("TODO: a similar request that should not"));
        }
        Ok(prompts)
    }
}
