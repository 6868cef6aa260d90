//! Repository tasks: their folders, their trials, and the checks on their verifiers.

mod audit;
mod crosscheck;
mod folders;
mod isolation;
mod judges;
mod real;
mod safety;
mod source_tests;
mod trials;
mod validate;

use trialgate::agents::{Agent, Bundle};
use trialgate::datasets::Store;
use trialgate::harness::task::Tasks;
use trialgate::harness::trial::{Attempt, BundleArm, TrialOptions, each_attempt, plan};
use trialgate::records::{Graded, Outcome};
use trialgate::run::{Finished, Plan};

use crate::support::{Project, Ran};

/// `add.sh` subtracts. The visible test and the hidden one both say so.
const BROKEN: &str = "# Prints the sum of two numbers.\necho \"$(($1 - $2))\"\n";
const FIXED: &str = "# Prints the sum of two numbers.\necho \"$(($1 + $2))\"\n";
const FIX: &str = "printf '# Prints the sum of two numbers.\\necho \"$(($1 + $2))\"\\n' > add.sh";
const VERIFIER: &str = "sh check.sh";

/// A patch that replaces the whole of a file.
fn patch(path: &str, old: &str, new: &str) -> String {
    let side = |name: &str, text: &str, sign: char| {
        let count = text.lines().count();
        let file = if count == 0 { "/dev/null".into() } else { format!("{name}/{path}") };
        let lines: String = text.lines().map(|line| format!("{sign}{line}\n")).collect();
        (file, format!("{sign}{},{count}", count.min(1)), lines)
    };
    let (old, new) = (side("a", old, '-'), side("b", new, '+'));
    format!("--- {}\n+++ {}\n@@ {} {} @@\n{}{}", old.0, new.0, old.1, new.1, old.2, new.2)
}

trait WithTasks {
    /// Writes a sound task in `add/`.
    fn adding(&self) -> &Self;
    /// Replaces its `task.toml`: `more` goes before the verifier's table.
    fn settings(&self, more: &str, verifier: &str) -> &Self;
    fn import(&self) -> &Self;
    /// Runs a shell line that must succeed.
    fn sh(&self, line: &str) -> Ran;
    /// A plan called `run`, of every stored task, with an arm for each bundle.
    fn plan(&self, bundles: Vec<Bundle>, options: TrialOptions) -> Plan;
    fn finish(&self, plan: Plan) -> Finished;
    /// The first trial of each arm.
    fn firsts(&self, finished: &Finished) -> Vec<(Graded, Option<Attempt>)>;

    /// One trial by each agent, which is a shell line.
    fn attempts(&self, agents: &[&str]) -> Vec<(Outcome, Attempt)> {
        let finished = self.finish(self.plan(bundles(agents), TrialOptions::default()));
        let unwrap = |(graded, attempt): (Graded, Option<Attempt>)| {
            (graded.outcome(), attempt.unwrap_or_else(|| panic!("{graded:?}")))
        };
        self.firsts(&finished).into_iter().map(unwrap).collect()
    }

    fn attempt(&self, agent: &str) -> (Outcome, Attempt) {
        self.attempts(&[agent]).remove(0)
    }
}

fn bundles(agents: &[&str]) -> Vec<Bundle> {
    let bundle =
        |(at, line): (usize, &&str)| Bundle::new(&format!("b{at}"), Agent::of_command(line));
    agents.iter().enumerate().map(bundle).collect()
}

fn store_of(project: &Project) -> Store {
    Store::at(project.path(".trialgate"))
}

impl WithTasks for Project {
    fn adding(&self) -> &Self {
        self.settings("", VERIFIER)
            .write("add/instruction.md", "add.sh gets sums wrong. Fix it.\n")
            .write("add/repo/add.sh", BROKEN)
            .write("add/repo/tests/add_test.sh", "[ \"$(sh add.sh 2 3)\" = 5 ]\n")
            .write(
                "add/tests/check.sh",
                "set -e\nsh tests/add_test.sh\n[ \"$(sh add.sh 10 7)\" = 17 ]\n",
            )
            .write("add/reference.patch", patch("add.sh", BROKEN, FIXED))
            .write("add/near-misses/1.patch", patch("add.sh", BROKEN, "echo 5\n"))
    }

    fn settings(&self, more: &str, verifier: &str) -> &Self {
        self.write("add/task.toml", format!("{more}\n[verifier]\ncommand = '''{verifier} '''\n"))
    }

    #[track_caller]
    fn import(&self) -> &Self {
        self.run("eval import add").exits(0);
        self
    }

    #[track_caller]
    fn sh(&self, line: &str) -> Ran {
        let names = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"];
        Ran::from(self.shell(line).envs(names.map(|name| (name, "test"))).output().unwrap())
            .exits(0)
    }

    fn plan(&self, bundles: Vec<Bundle>, options: TrialOptions) -> Plan {
        let tasks = Tasks::new(&store_of(self)).select(None, None).unwrap();
        let arms =
            bundles.into_iter().map(|bundle| BundleArm::new(Some(&bundle.name.clone()), bundle));
        plan("run", tasks.into_iter().map(|it| it.task).collect(), arms.collect(), &options)
            .unwrap()
    }

    fn finish(&self, plan: Plan) -> Finished {
        tokio::runtime::Runtime::new().unwrap().block_on(plan.run(&store_of(self))).unwrap()
    }

    fn firsts(&self, finished: &Finished) -> Vec<(Graded, Option<Attempt>)> {
        let first = |experiment| {
            let mut trials = Vec::new();
            each_attempt(&store_of(self), experiment, |graded, attempt| {
                trials.push((graded.clone(), attempt));
                Ok(())
            })
            .unwrap();
            trials.remove(0)
        };
        finished.experiments.iter().map(first).collect()
    }
}
