//! Charges a failed shell line to one of its parts.

use crate::Step;
use crate::pattern::found;
use crate::shell::{Stage, file_name};

/// The part of a shell line that failed.
pub struct Culprit {
    pub name: String,
    pub runs_tests: bool,
}

/// Each rule narrows the suspects, unless it would leave none, until all have one name.
pub fn culprit(step: &Step, error: &str) -> Option<Culprit> {
    let output = step.output();
    let timed_out = step.end.is_some_and(|end| end.exit_code == Some(124));
    let pipes_fail = step.stages.iter().any(|it| it.program() == "set" && it.has("pipefail"));
    let rules: [&dyn Fn(&Stage) -> bool; 5] = [
        &|stage| {
            stage.words.first().is_some_and(|program| names(error, program))
                || error.contains("redirection") && !stage.writes.is_empty()
        },
        &|stage| stage.wrappers.iter().any(|wrapper| is_missing(error, wrapper)),
        &|stage| has_its_format(stage, output) || step.tests.is_some() && stage.runs_tests(),
        &|stage| timed_out && stage.wrappers.iter().any(|it| file_name(it) == "timeout"),
        &|stage| (pipes_fail || !stage.is_piped) && !would_say_so(stage),
    ];
    let mut suspects: Vec<_> = step.stages.iter().filter(|it| is_command(it)).take(64).collect();
    for rule in rules {
        let kept: Vec<_> = suspects.iter().copied().filter(|stage| rule(stage)).collect();
        suspects = if kept.is_empty() { suspects } else { kept };
    }
    let first = suspects.first()?;
    let name = [first.name(), first.program().into()].into_iter().find(|name| {
        suspects.iter().all(|stage| stage.name() == *name || stage.program() == name)
    })?;
    Some(Culprit { name, runs_tests: suspects.iter().all(|stage| stage.runs_tests()) })
}

fn is_command(stage: &Stage) -> bool {
    !matches!(stage.program(), "" | "for" | "case" | "esac" | "select" | "function")
        && !stage.program().starts_with('-')
}

/// Whether `error` is in the name of `program`, or is about running it.
fn names(error: &str, program: &str) -> bool {
    let name = file_name(program);
    let mut speakers = error.split(':').take(3).map(|part| part.trim().split('[').next());
    let refused = error.split_once(" approval: ").map(|(_, part)| part);
    let blocked = Some(error).filter(|it| it.contains(" was blocked") || it.starts_with("npm "));
    is_missing(error, program)
        || speakers.any(|speaker| speaker.is_some_and(|it| it == program || it == name))
        || refused.or(blocked).is_some_and(|part| part.split(' ').next() == Some(program))
}

fn is_missing(error: &str, program: &str) -> bool {
    error.contains("not found") && error.split(':').any(|part| part.trim() == program)
}

fn has_its_format(stage: &Stage, output: &str) -> bool {
    let by_python = || stage.wrappers.iter().any(|it| file_name(it).starts_with("python"));
    match stage.program() {
        "cargo" | "rustc" => found!(r"(?m)^error(\[E\d{4}\]|: could not compile)", output),
        "tsc" => found!(r"\berror TS\d+", output),
        "git" => found!(r"(?m)^(fatal: |CONFLICT \()", output),
        "go" => found!(r"(?m)^\S+\.go:\d+:\d+: ", output),
        "node" | "tsx" => found!(r"(?m)^Node\.js v\d|\(node:internal/", output),
        program => {
            (found!(r"^(python[\d.]*|pytest)$|\.py$", program) || by_python())
                && output.contains("Traceback (most recent call last)")
        }
    }
}

/// Whether it names itself when it fails, or never does fail.
fn would_say_so(stage: &Stage) -> bool {
    found!(
        r"^(cat|sed|awk|head|tail|ls|find|wc|nl|sort|uniq|cut|tr|tee|stat|pwd|cd|pushd|popd|echo|printf|mkdir|rm|cp|mv|ln|touch|chmod|sleep|source|\.|export|set|unset|true|:|exit)$",
        stage.program()
    )
}
