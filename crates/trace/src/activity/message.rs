//! The line of an output that says what went wrong.

use crate::Step;
use crate::pattern::{found, pattern};

/// The first error line of a failed call.
pub fn first_error(step: &Step) -> String {
    let plain =
        pattern!(r"\x1b\[[0-9;]*m|</?tool_use_error>").replace_all(step.output().as_bytes(), b"");
    let plain = String::from_utf8_lossy(&plain);
    // Codex says how a command ran before what it printed.
    let said = match plain.split_once("\nOutput:\n") {
        Some((about, said)) if about.contains("Wall time") => said,
        _ => &plain,
    };
    let lines = || said.lines().filter(|line| !line.trim().is_empty());
    let stated = || lines().find(|it| states_error(it)).or_else(|| lines().find(|it| hints(it)));
    // A tool begins with its complaint. A command that makes none ends with its outcome.
    match if step.stages.is_empty() { lines().next() } else { stated().or(lines().next_back()) } {
        Some(line) => line.trim().into(),
        None => match step.end.and_then(|end| end.exit_code) {
            Some(code) => format!("exit code {code}, with no output"),
            None => "failed with no output".into(),
        },
    }
}

/// Whether a line has the form that tools give their errors.
fn states_error(line: &str) -> bool {
    found!(
        r"(?x) (?i:(^|[\ :\]])(error|fatal)(\[\w+\]|\ \w+\d)?:) | ^[\w.]*(Error|Exception)(:|\ \[|$)
        | ^E\ {2,}\S | ^\s*(---\ )?FAIL(ED)?[:\ ]+\S | ^test\ \S+\ \.\.\.\ FAILED | \bpanicked\ at | ^panic:
        | ^\S+\.go:\d+:\d+: | ^(\S+:\d+:\d+:\ )?[A-Z]{1,4}\d{3,4}\ | ^npm\ (ERR!|error) | command\ not\ found | (?i:no\ such\ file)",
        line
    )
}

fn hints(line: &str) -> bool {
    found!(
        r"(?i)\b(error|fail(s|ed|ure)?|not found|denied|cannot|can't|unable|invalid|timed out|blocked|approval)\b",
        line
    ) && !found!(r"PASS|\.\.\. ok|\xE2\x9C[\x93\x94]|\b0 fail|(?i:\bwarning\b)|^\s*\d+ +\|", line)
}

/// A line without what differs between two runs that fail the same way. Error codes stay.
pub fn masked(line: &str) -> Vec<u8> {
    let varying = pattern!(
        r#"(?x) (?<code> (?i:\b(code|status|errno|error|http))[\ :=]+\d{1,4}\b )
        | \B'[^']*' | "[^"]*" | `[^`]*` | \xE2\x80\x98.*?\xE2\x80\x99
        | [^\s:,'"()\[\]]*[/\\][^\s:,'"()\[\]]* | \b[\w.-]+\.[a-z]{1,4}\b
        | \b0x[0-9a-fA-F]+\b | \b[0-9a-f]{6,}(-[0-9a-f]{4,})*\b | \b\d[\d.]*[a-zA-Z]{0,2}\b"#
    );
    let mask = |groups: &regex::bytes::Captures| {
        groups.name("code").map_or(b"_".to_vec(), |code| code.as_bytes().to_vec())
    };
    let line = varying.replace_all(&line.as_bytes()[..line.len().min(1000)], mask);
    pattern!(r"\s+").replace_all(&line, b" ").into_owned()
}
