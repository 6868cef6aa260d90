//! A trigger test as a plan: prompts are cases, and the output is what the agent loaded.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use trialgate_agents::{
    AgentKind, AgentRun, Assignment, Budget, Bundle, Ending, Limit, Sandbox, setup_fault,
};
use trialgate_datasets::Dataset;
use trialgate_experiments::run::{Answer, Arm, Call, Plan, Task};
use trialgate_graders::{Grader, Subject};
use trialgate_records::{Case, Error, Fault, Grade, GraderError, Result, counted, text_of};
use trialgate_redact::environment_redactor;
use trialgate_trace::{Body, Trace};

use super::skill::SKILL_FILE;
use super::{Prompt, Prompts, Side, Skill};
use crate::suite::paths::as_name;

/// A skill, the prompts to try it on, and the agent to try it with.
#[derive(Clone, Debug)]
pub struct TriggerTest {
    /// The skill as it is: arm A.
    pub skill: Skill,
    /// What takes its place in arm B, if there is one.
    pub candidate: Option<Skill>,
    /// The skills installed beside it.
    pub siblings: Vec<Skill>,
    /// The prompts.
    pub prompts: Prompts,
    /// The agent. Its own instruction files and skills are not installed.
    pub setup: Bundle,
}

impl TriggerTest {
    /// The plan of a run called `name`, with `k` runs of each prompt in each arm.
    ///
    /// # Errors
    ///
    /// If the agent cannot be run, a skill cannot be read, or `expect_skill` names no sibling.
    pub fn plan(&self, name: &str) -> Result<Plan> {
        self.check_expected()?;
        self.setup.agent.check()?;
        let redactor = environment_redactor();
        let case = |(side, prompt): (Side, &Prompt)| {
            let mut case = Case::new(prompt.id(), redactor.redact(&prompt.prompt));
            case.metadata.insert("side".into(), side.as_str().into());
            case.expecting(side == Side::Should)
        };
        let dataset =
            Dataset::new(&format!("triggers-{}", as_name(name)), self.prompts.all().map(case))?;
        let mut plan = Plan::new(name, dataset).grader(Loads).trials(self.prompts.k.get());
        plan.wording.unit = trialgate_datasets::Unit::Prompt;
        let candidate = self.candidate.as_ref().map(|skill| (Some("candidate"), skill));
        for (name, skill) in
            [(candidate.and(Some("current")), &self.skill)].into_iter().chain(candidate)
        {
            let bundle = self.bundle(skill)?;
            let config = [("task".into(), bundle.id())].into();
            let probe = Probe {
                bundle,
                skill: skill.clone(),
                installed_as: self.skill.name.clone(),
                timeout: Duration::from_secs(self.prompts.timeout_s.get().into()),
            };
            let mut arm = Arm::new(name, Arc::new(probe));
            arm.config = config;
            plan.arms.push(arm);
        }
        plan.notes = self.notes();
        if plan.arms.get(1).is_some_and(|candidate| candidate.config == plan.arms[0].config) {
            plan.notes
                .push("the candidate is the same as the skill, so any difference is chance".into());
        }
        Ok(plan)
    }

    fn check_expected(&self) -> Result<()> {
        let mut expected = self.prompts.should_not.iter().filter_map(|it| it.expect_skill.as_ref());
        let is_unknown = |name: &&String| !self.siblings.iter().any(|it| it.is_called(name));
        match expected.find(is_unknown).filter(|_| !self.siblings.is_empty()) {
            Some(name) => {
                let known = self.siblings.iter().map(|sibling| sibling.name.as_str());
                Err(Error::unknown("sibling skill", name, known).at("`expect_skill`"))
            }
            None => Ok(()),
        }
    }

    fn notes(&self) -> Vec<String> {
        let drafts = self.prompts.all().filter(|(_, prompt)| prompt.draft).count();
        let expects = self.prompts.should_not.iter().any(|prompt| prompt.expect_skill.is_some());
        let compares_on_codex =
            self.candidate.is_some() && self.setup.agent.kind == AgentKind::Codex;
        let notes = [
            (compares_on_codex, "Codex may show the model only skills' names, as 0.177 does, and then no description matters".into()),
            (
                drafts > 0,
                format!(
                    "{} drafted, and not yet checked: read them, and remove `draft`",
                    counted(drafts, "prompt")
                ),
            ),
            (
                self.prompts.should.is_empty(),
                "with no `should` prompt, a skill that never loads passes".into(),
            ),
            (
                self.prompts.should_not.is_empty(),
                "with no `should_not` prompt, a skill that always loads passes".into(),
            ),
            (
                expects && self.siblings.is_empty(),
                "no sibling is installed, so `expect_skill` is not checked".into(),
            ),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }

    /// The agent with `skill` and its siblings installed, and nothing else but its own scripts.
    fn bundle(&self, skill: &Skill) -> Result<Bundle> {
        let mut bundle = self.setup.clone();
        let line = bundle.agent.command.clone().unwrap_or_default();
        let is_setup = |path: &str| path.starts_with(['.', '~']) || path.ends_with(".md");
        bundle.files.retain(|path, _| !line.is_empty() && (line.contains(path) || !is_setup(path)));
        // Any other agent is taken to look where the user keeps the skill.
        let claudes = AgentKind::ClaudeCode.skills_folder();
        let skills = match (bundle.agent.kind, self.skill.folder.parent()) {
            (AgentKind::Command, Some(home)) if home.ends_with(claudes) => claudes,
            (kind, _) => kind.skills_folder(),
        };
        let siblings = self.siblings.iter().map(|sibling| (&sibling.name, sibling));
        for (name, skill) in siblings.chain([(&self.skill.name, skill)]) {
            let files = skill.files()?.into_iter();
            bundle
                .files
                .extend(files.map(|(path, file)| (format!("{skills}/{name}/{path}"), file)));
        }
        Ok(bundle)
    }
}

/// A trial's output: what the agent did with the skills.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub loaded: bool,
    pub other_skills: Vec<String>,
    /// Why the run cannot say whether the skill would have been loaded.
    pub error: Option<String>,
    pub reply: String,
}

struct Probe {
    bundle: Bundle,
    skill: Skill,
    installed_as: String,
    timeout: Duration,
}

#[async_trait]
impl Task for Probe {
    async fn attempt(&self, call: Call<'_>) -> Result<Answer, Fault> {
        let (sandbox, prompt) = (Sandbox::new(false)?, text_of(call.input));
        self.bundle.apply(&sandbox).map_err(|error| setup_fault(error.message))?;
        let budget = Budget { wall: Some(self.timeout), ..Budget::default() };
        let work = Assignment { budget, ..Assignment::new(&prompt, call.run_id) };
        let run = self.bundle.agent.run(&sandbox, work).await?;
        let output = serde_json::to_string(&self.sighting(&run)).unwrap_or_default();
        Ok(Answer { output, ..run.answer() })
    }
}

impl Probe {
    fn sighting(&self, run: &AgentRun) -> Sighting {
        let is_own = |name: &String| *name == self.installed_as || self.skill.is_called(name);
        let (own, other_skills): (Vec<_>, _) =
            run.traces.iter().flat_map(loaded_in).partition(is_own);
        let loaded = !own.is_empty();
        let error = match &run.ending {
            Ending::Crashed(fault) => Some(fault.message.clone()),
            // A skill often starts long work, and leaving those runs out would understate it.
            Ending::Exceeded(_) if loaded => None,
            Ending::Exceeded(Limit::Wall) => {
                Some(format!("timed out after {} s", self.timeout.as_secs()))
            }
            Ending::Exceeded(limit) => Some(format!("it ran out of {limit}")),
            Ending::Finished if run.traces.is_empty() => {
                Some("the agent printed no trace, so what it loaded cannot be seen".into())
            }
            Ending::Finished => None,
        };
        Sighting { loaded, other_skills, error, reply: run.reply.clone() }
    }
}

/// The installed skills that a session invoked, or whose `SKILL.md` it read.
pub(super) fn loaded_in(trace: &Trace) -> Vec<String> {
    let names_file = |name: &str| {
        let file = format!("{name}/{SKILL_FILE}");
        trace.events.iter().any(|event| {
            matches!(&event.body, Body::ToolStart(call) if call.input.to_string().replace(r"\\", "/").contains(&file))
        })
    };
    let used = trace.session.stats.skills.iter();
    used.filter(|skill| skill.invoked || names_file(&skill.name))
        .map(|it| it.name.clone())
        .collect()
}

/// Passes a run that loaded the skill if and only if it should have.
struct Loads;

#[async_trait]
impl Grader for Loads {
    fn name(&self) -> &str {
        "trigger"
    }

    async fn grade(&self, subject: Subject<'_>) -> Result<Grade, GraderError> {
        let Sighting { loaded, other_skills, error, .. } =
            serde_json::from_str(subject.output).map_err(|cause| GraderError(cause.to_string()))?;
        if let Some(error) = error {
            return Err(GraderError(error));
        }
        Ok(Grade::check(subject.case.expected == Some(loaded.into()), || {
            match other_skills.first() {
                _ if loaded => "the skill was loaded, and should not have been".into(),
                Some(other) => format!("`{other}` was loaded, and not the skill"),
                None => "the skill was not loaded".into(),
            }
        }))
    }
}
