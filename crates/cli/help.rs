//! The front page of `--help`. Clap lists commands under one heading, and there are too many.

use std::fmt::Write;

const GROUPS: [(&str, &[&str]); 5] = [
    ("Run and compare", &["compare", "exp", "dataset"]),
    ("Judges and statistics", &["judge", "score", "stats"]),
    ("Agents and their tools", &["toolevals", "eval", "harness", "improve"]),
    (
        "Captured sessions and calls",
        &["ingest", "sessions", "show", "purge", "serve", "proxy", "diff-calls", "replay"],
    ),
    ("Integrations", &["mcp", "completions", "schema"]),
];

const MAIN_JOB: &str = "  \
  trialgate compare old.csv new.csv --gate    # results that you have: tables, or other tools' logs
  trialgate exp run eval.toml --gate          # or run both versions on the same cases";

const EXIT_CODES: &str = "  \
  0    done; a gate shipped
  1    the answer is no: a gate held or rejected, or a check failed
  2    usage or bad input; nothing was changed
  3    could not finish: an outage, a budget or a partial run
  130  interrupted";

/// Leads the help of `cli` with the main job, and groups its commands.
pub fn grouped(cli: clap::Command) -> clap::Command {
    let (header, literal) = (*cli.get_styles().get_header(), *cli.get_styles().get_literal());
    let mut page = format!("{{about}}\n\n{header}Did the change help?{header:#}\n{MAIN_JOB}\n\n");
    page += "{usage-heading} {usage}\n";
    for (heading, names) in GROUPS {
        _ = writeln!(page, "\n{header}{heading}:{header:#}");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let about = command.get_about().unwrap_or_default();
            _ = writeln!(page, "  {literal}{:<12}{literal:#} {about}", command.get_name());
        }
    }
    _ = write!(page, "\n{header}Options:{header:#}\n{{options}}\n");
    _ = write!(page, "\n{header}Exit codes:{header:#}\n{EXIT_CODES}");
    cli.help_template(page)
}
