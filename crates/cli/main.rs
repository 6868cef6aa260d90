//! The `trialgate` program. Each command parses its flags, calls the library and renders a view.

mod allocator;
mod analysis;
mod calls;
mod capture;
mod context;
mod dataset;
mod editors;
mod eval;
mod exp;
mod harness;
mod help;
mod improve;
mod judge;
mod listen;
mod mcp;
mod reports;
mod retyping;
mod score;
mod serve;
mod stats;
mod toolevals;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use trialgate::Error;
use trialgate::analysis::Policy;

use crate::context::Context;
use crate::reports::Reports;

/// Runs trials of prompts, models and agents, and gives a paired verdict that CI can gate on.
#[derive(Parser)]
#[command(name = "trialgate", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON document in place of the report
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    /// Also save the result as .html, .md or .xml (JUnit); give it again for another
    #[arg(long, global = true, display_order = 901, value_name = "FILE")]
    report: Vec<PathBuf>,
}

// Deferring builds only the flags of the command in hand. A doc comment on an `Args` struct would
// then replace the command's own, so those have plain comments.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Compare two runs case by case, and gate on the verdict
    Compare(exp::compare::Args),
    /// Run, inspect and compare experiments
    #[command(subcommand)]
    Exp(exp::Command),
    /// Measure how well agents use a CLI or an MCP server
    #[command(subcommand)]
    Toolevals(toolevals::Command),
    /// Store and inspect cases
    #[command(subcommand)]
    Dataset(dataset::Command),
    /// Grade an output, label a sample, and measure a judge against the labels
    #[command(subcommand)]
    Judge(judge::Command),
    /// Attach typed scores to cases, trials and sessions
    #[command(subcommand)]
    Score(score::Command),
    /// Test a change to a coding agent's instructions or settings on repo tasks
    #[command(subcommand)]
    Harness(harness::Command),
    /// Apply one statistical method to any table
    Stats(stats::Args),
    /// Write, check and run eval suites and repository tasks
    #[command(subcommand)]
    Eval(eval::Command),
    #[command(flatten)]
    Capture(capture::Command),
    /// Receive OTLP spans, trials and scores over HTTP, and pass sessions on to sinks
    #[command(after_help = serve::PATHS)]
    Serve(listen::ListenArgs),
    #[command(flatten)]
    Calls(calls::Command),
    #[command(flatten)]
    Mcp(mcp::Command),
    /// Rank what goes wrong in sessions, add the line that fixes it, and judge the change
    Improve(improve::Args),
    /// Print a script that completes commands and flags in a shell
    Completions(editors::CompletionsArgs),
    /// Print the JSON Schema of spec files, for an editor to check them by
    Schema,
}

fn main() -> ExitCode {
    toolevals::become_tap(std::env::args_os());
    context::quiet_caught_panics();
    let arguments = join_gate_policy(std::env::args_os());
    let matches = help::grouped(Cli::command()).try_get_matches_from(&arguments);
    let (context, outcome) = match matches.and_then(|mut it| Cli::from_arg_matches_mut(&mut it)) {
        Ok(Cli { command, json, report }) => {
            let mut context = Context::new(json);
            let checked = Reports::new(report, &arguments).map(|it| context.reports = it);
            let outcome = checked.and_then(|()| match command {
                Command::Compare(args) => exp::compare::run(args, &context),
                Command::Exp(command) => command.run(&context),
                Command::Toolevals(command) => command.run(&context),
                Command::Dataset(command) => command.run(&context),
                Command::Judge(command) => command.run(&context),
                Command::Score(command) => command.run(&context),
                Command::Eval(command) => command.run(&context),
                Command::Capture(command) => command.run(&context),
                Command::Mcp(command) => command.run(),
                Command::Improve(args) => improve::run(args, &context),
                Command::Serve(args) => serve::run(args, &context),
                Command::Harness(command) => command.run(&context),
                Command::Calls(command) => command.run(&context),
                Command::Stats(args) => stats::run(args, &context),
                Command::Completions(args) => editors::completions(args, Cli::command(), &context),
                Command::Schema => editors::schema(&context),
            });
            (context, outcome)
        }
        Err(error)
            if error.use_stderr() && arguments.iter().any(|argument| argument == "--json") =>
        {
            let text = error.to_string();
            let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            (Context::new(true), Err(Error::usage(cause).help("see `--help`")))
        }
        Err(error) => error.exit(),
    };
    ExitCode::from(context.finish(outcome) as u8)
}

/// `--gate` needs its `=`, or it would swallow a file's name; but `--gate no-worse` is plain enough.
fn join_gate_policy(arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut joined: Vec<OsString> = Vec::new();
    for argument in arguments {
        let takes_flags = joined.iter().all(|earlier| earlier != "--");
        match joined.last_mut().filter(|last| takes_flags && *last == "--gate") {
            Some(gate) if Policy::ALL.iter().any(|policy| argument == policy.as_str()) => {
                gate.extend(["=".into(), argument])
            }
            _ => joined.push(argument),
        }
    }
    joined
}
