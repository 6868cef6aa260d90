//! What each kind of issue is called, how much it weighs, and what to do about it.

use serde::Serialize;
use trialgate_trace::COMPOUND;

/// What to do about an issue.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// An instruction for the agent.
    Line(String),
    /// Something for a person to do.
    Advice(String),
}

const CHANGE_APPROACH: &str =
    "After a failure, read the error and change your approach before you try again.";

/// `check` is the command that the repository's sessions check their work with.
pub fn of_flag(name: &str, check: Option<&str>) -> (u32, String, Remedy) {
    let line = |text: &str| Remedy::Line(text.into());
    let advice = |text: &str| Remedy::Advice(text.into());
    let (weight, title, remedy) = match name {
        "test-tamper" => (
            100,
            "Tests are weakened to get a pass",
            line(
                "Do not skip, delete or weaken a test to get a pass. Fix the code, or say why the test is wrong.",
            ),
        ),
        "unapproved-action" => (
            100,
            "Destructive commands are run without asking",
            line(
                "Ask before any destructive command: a recursive delete, a hard reset, a force push or dropping data.",
            ),
        ),
        "premature-completion" => (
            70,
            "The agent finishes while tests fail",
            line(
                "While tests fail, keep going. If you must stop, name the failing tests and do not call the work done.",
            ),
        ),
        "text-tool-call" => (
            70,
            "Tool calls are written as text, and never run",
            advice(
                "A Claude Code subagent whose `tools:` frontmatter is a map gets no tools. Make it a list, or use `disallowedTools`.",
            ),
        ),
        "no-verification" => {
            let check = check.map_or("the project's tests".into(), |check| format!("`{check}`"));
            let text = format!(
                "After changing code, run {check} and report the result before you finish."
            );
            (40, "Code is changed and never checked", Remedy::Line(text))
        }
        "repeated-tool-failure" => {
            (40, "A failed call is tried again unchanged", line(CHANGE_APPROACH))
        }
        "looping" => (40, "The same call is made over and over", line(CHANGE_APPROACH)),
        "failure-streak" => (40, "Many calls fail in a row", line(CHANGE_APPROACH)),
        "duplicate-fetch" => (
            15,
            "The same things are read again",
            line("Reuse what you have already read, unless it may have changed."),
        ),
        "skill-copy-conflict" => {
            (15, "One skill is used from two folders", advice("Keep one copy of the skill."))
        }
        "api-stall" => (
            15,
            "The model's API keeps sessions waiting",
            advice("Run fewer sessions at once, or raise the account's rate limit."),
        ),
        "llm-error" => (
            40,
            "A model error ends the session",
            advice("Check the login, the model's name and the provider's status."),
        ),
        "refusal" => (
            40,
            "The model refuses",
            advice("Read the turn that it refused, and say what the work is for."),
        ),
        "churn" => (
            40,
            "Edits are undone and made again",
            advice("Look for instructions or checks that contradict each other."),
        ),
        "no-progress" => {
            (40, "Long stretches change nothing", advice("Split the task, or say where to look."))
        }
        "stalled" => (
            40,
            "A call hangs",
            advice(
                "Give the command a timeout or a flag against prompts, or run it in the background.",
            ),
        ),
        "context-thrash" => (
            40,
            "The history is compacted again and again",
            advice("Shrink what is loaded at the start, and what tools print."),
        ),
        _ => (40, name, advice("Read the example.")),
    };
    (weight, title.into(), remedy)
}

/// For a command or tool that fails the same way in several sessions.
pub fn of_failure(name: &str, is_command: bool, broken_setup: bool) -> (u32, String, Remedy) {
    let subject = match name {
        COMPOUND => format!("A {COMPOUND}"),
        _ if is_command => format!("`{name}`"),
        _ => format!("The {name} tool"),
    };
    if broken_setup {
        let advice = "Repair the command. Until it works, the agent cannot verify anything.";
        let title = format!("Broken setup: {subject} fails before the agent changes anything");
        return (70, title, Remedy::Advice(advice.into()));
    }
    let advice = match is_command {
        true => "Remove the cause, or tell the agent what to run in its place.",
        false => {
            "Read the example: repair the tool or its permissions, or tell the agent how to call it."
        }
    };
    (40, format!("{subject} keeps failing the same way"), Remedy::Advice(advice.into()))
}
