//! Runs a task's checks, each in a fresh copy of its tree.

use std::path::PathBuf;

use trialgate_records::{Result, some_of};

use super::{CheckKind, Step, ValidateOptions, coupling, leaks, mutation, own_tests};
use crate::task::{Files, Work};
use crate::trial::{Bench, Check, FileDiff, Obstacle, Ran, Site, Verification, blocking};

pub(super) struct Validator<'a> {
    pub bench: &'a Bench,
    pub options: &'a ValidateOptions,
    pub steps: Vec<Step>,
    pub notes: Vec<String>,
    pub kept: Vec<PathBuf>,
}

impl Validator<'_> {
    pub async fn run(&mut self) -> Result<()> {
        match self.check_all().await {
            Err(Obstacle::Setup(line, ran)) => {
                let detail = format!("setup fails at `{line}` ({})", ran.ending);
                self.add(CheckKind::Setup, Some(false), detail, Some(*ran));
                Ok(())
            }
            other => other.map_err(Obstacle::into_error),
        }
    }

    async fn check_all(&mut self) -> Result<(), Obstacle> {
        let task = &self.bench.task;
        self.expect(CheckKind::NoOp, "doing nothing", &Work::default(), false).await?;
        match task.reference() {
            Some(reference) => self.check_reference(&reference).await?,
            None => {
                let detail = "it has no reference: add reference.patch, or reference/output.md";
                self.add(CheckKind::Reference, Some(false), detail.into(), None);
            }
        }
        for (label, work) in task.near_misses() {
            self.expect(CheckKind::NearMiss, &format!("near miss `{label}`"), &work, false).await?;
        }
        Ok(())
    }

    async fn check_reference(&mut self, reference: &Work) -> Result<(), Obstacle> {
        let Some(first) =
            self.expect(CheckKind::Reference, "the reference", reference, true).await?
        else {
            return Ok(());
        };
        let passes = |run: &Verification| run.verifier.passed == Some(true);
        let mut has_passed = passes(&first);
        for run in 2..=self.options.k {
            if has_passed {
                let what = format!("run {run} of the reference");
                has_passed = self
                    .expect(CheckKind::Reference, &what, reference, true)
                    .await?
                    .iter()
                    .any(passes);
            }
        }
        self.check_isolation(&first);
        let (bench, site) = (self.bench, self.site().await?);
        let changes = bench.changes(&site, reference)?;
        self.check_reachable(&changes, &site);
        let leak = blocking(|| leaks::find(&bench.task, reference, &changes, &site.workspace));
        let (is_tight, fine) =
            (leak.is_none(), "neither the tree nor the instruction holds the answer");
        self.add(CheckKind::Leak, Some(is_tight), leak.unwrap_or(fine.into()), None);
        self.check_coupling(&blocking(|| coupling::find(&bench.task, &changes, &site.workspace)));
        if has_passed {
            self.check_mutants(mutation::mutants(&bench.verifier(), &site.workspace), reference)
                .await?;
        }
        if !changes.is_empty() {
            self.check_own_tests(site, reference).await?;
        }
        Ok(())
    }

    fn check_isolation(&mut self, Verification { isolation, tampered, .. }: &Verification) {
        let detail = match &tampered[..] {
            [] => "the reference leaves the verifier's tests alone".into(),
            _ => format!("the reference edits, deletes or skips tests in {}", some_of(tampered)),
        };
        self.add(CheckKind::Tampering, Some(tampered.is_empty()), detail, None);
        if !isolation.stripped.is_empty() {
            self.notes.push(format!(
                "isolation drops the reference's changes to tests or settings in {}; if a solution \
                 needs them, list the files in `meta.verifier_allow`",
                some_of(&isolation.stripped)
            ));
        }
    }

    /// A patch can add an ignored file. An agent cannot.
    fn check_reachable(&mut self, changes: &[FileDiff], site: &Site) {
        let added: Vec<_> =
            changes.iter().filter(|it| it.old.is_none()).map(|it| &*it.path).collect();
        let lost = blocking(|| site.workspace.unrecorded(&added));
        if !lost.is_empty() && !changes.iter().any(|change| change.path.ends_with(".gitignore")) {
            let lost = some_of(&lost.into_iter().map(String::from).collect::<Vec<_>>());
            let detail = format!(
                "the reference adds {lost}, but an agent's ignored files never reach the verifier"
            );
            self.add(CheckKind::Reference, Some(false), detail, None);
        }
    }

    fn check_coupling(&mut self, names: &[String]) {
        let detail = format!(
            "the hidden tests name {}, which only the reference adds and the instruction omits",
            some_of(names)
        );
        match (names, self.options.strict_coupling) {
            ([], _) => {
                self.add(CheckKind::Coupling, Some(true), "no coupling was found".into(), None)
            }
            (_, true) => self.add(CheckKind::Coupling, Some(false), detail, None),
            (_, false) => self.notes.push(format!("coupling: {detail}")),
        }
    }

    /// One mutant that fails is enough: a guess at the expected value may be wrong.
    async fn check_mutants(
        &mut self,
        mutants: Vec<Check>,
        reference: &Work,
    ) -> Result<(), Obstacle> {
        let mut last = None;
        for mutant in &mutants {
            let checked = self.bench.check_at(&mut self.site().await?, reference, mutant).await?;
            if last.insert(checked.verification.verifier).passed != Some(true) {
                break;
            }
        }
        match last {
            Some(ran) => self.judge(
                CheckKind::Mutation,
                "with expected values altered, the reference",
                ran,
                false,
            ),
            None => self.notes.push("no expected value was found to alter in the tests".into()),
        }
        Ok(())
    }

    async fn check_own_tests(&mut self, mut site: Site, reference: &Work) -> Result<(), Obstacle> {
        let Some(command) = own_tests::command(&site.workspace) else { return Ok(()) };
        let check = Check { command: command.into(), files: Files::new(), is_isolated: false };
        let before = self.bench.check_at(&mut site, &Work::default(), &check).await?;
        let (passed, failed) = own_tests::named(&before.printed);
        let all_passed = before.verification.verifier.passed == Some(true);
        if !all_passed && passed.is_empty() {
            let ending = before.verification.verifier.ending;
            self.notes.push(format!(
                "`{command}` passes nothing at the start ({ending}), so it was not used"
            ));
            return Ok(());
        }
        let after = self.bench.check_at(&mut self.site().await?, reference, &check).await?;
        let (passes, fails) = own_tests::named(&after.printed);
        let broken: Vec<_> = (&(&passed - &failed) & &fails).into_iter().collect();
        let ran = after.verification.verifier;
        let fails_whole = ran.passed != Some(true) && (all_passed || passes.is_empty());
        let detail = match (&broken[..], fails_whole) {
            ([], false) => format!("`{command}` passes wherever it did before"),
            ([], true) => format!("the reference breaks `{command}`"),
            _ => format!("the reference breaks {} in `{command}`", some_of(&broken)),
        };
        self.add(CheckKind::OwnTests, Some(broken.is_empty() && !fails_whole), detail, Some(ran));
        Ok(())
    }

    /// Verifies `work`, and adds the step. `None` if its patch does not apply.
    async fn expect(
        &mut self,
        check: CheckKind,
        what: &str,
        work: &Work,
        should_pass: bool,
    ) -> Result<Option<Verification>, Obstacle> {
        let (bench, mut site) = (self.bench, self.site().await?);
        match bench.check_at(&mut site, work, &bench.verifier()).await {
            Ok(checked) => {
                self.judge(check, what, checked.verification.verifier.clone(), should_pass);
                Ok(Some(checked.verification))
            }
            Err(Obstacle::Patch(cause)) => {
                self.add(
                    check,
                    Some(false),
                    format!("{what} does not apply after setup: {cause}"),
                    None,
                );
                Ok(None)
            }
            Err(other) => Err(other),
        }
    }

    fn judge(&mut self, check: CheckKind, what: &str, ran: Ran, should_pass: bool) {
        let detail = match ran.passed {
            Some(true) => format!("{what} passes"),
            Some(false) => format!("{what} fails ({})", ran.ending),
            None => format!("{what} gets no verdict ({})", ran.ending),
        };
        self.add(check, ran.passed.map(|passed| passed == should_pass), detail, Some(ran));
    }

    fn add(&mut self, check: CheckKind, ok: Option<bool>, detail: String, ran: Option<Ran>) {
        self.steps.push(Step { check, ok, detail, ran });
    }

    async fn site(&mut self) -> Result<Site, Obstacle> {
        let site = self.bench.set_up().await?;
        self.kept.extend(self.options.keep.then(|| site.sandbox.work()));
        Ok(site)
    }
}
