//! The CLI tap: a shim on the agent's `PATH` that runs the real tool and records each call.

mod shim;
mod words;

use std::collections::HashMap;
use std::path::PathBuf;
use std::{env, fs};

use regex::RegexSet;
use trialgate_agents::{Sandbox, write_inside};
use trialgate_exec::{Command, Program, platform};
use trialgate_mcp::{Class, CliCall, Exchange, InvalidKind, TapRecord};
use trialgate_records::{Error, Result};

use crate::suite::{Cli, Target};
use shim::{Ending, Line, SHORT_HELP, Wiring};
pub use shim::{SHIM_COMMAND, shim};
pub(crate) use words::{CommandLine, is_name};

pub(crate) const WIRING: &str = "tap.json";
const CALLS: &str = "calls.jsonl";

/// The real tool as a command in `sandbox`. The shim is off its `PATH`, so that a wrapper can call
/// the program whose name it has taken.
pub(crate) fn real_tool(target: &Target, sandbox: &Sandbox, more: &[String]) -> Command {
    let mut words = target.command.iter().chain(more).cloned();
    let mut program = words.next().unwrap_or_default();
    if program.contains(std::path::is_separator) {
        program = sandbox.work().join(program).to_string_lossy().into();
    }
    let mut command = sandbox.command(Program::Direct { program, args: words.collect() });
    for (_, path) in command.env.iter_mut().filter(|(name, _)| name == "PATH") {
        let others = env::join_paths(env::split_paths(path).filter(|it| *it != sandbox.bin()));
        *path = others.unwrap_or_default().to_string_lossy().into();
    }
    command.env.extend(target.env.clone());
    command
}

/// Puts `cli` on the sandbox's `PATH`. Its calls are recorded only if `is_tapped`.
pub(crate) fn install(
    cli: &Cli,
    target: &Target,
    sandbox: &Sandbox,
    is_tapped: bool,
) -> Result<()> {
    let Command { program: Program::Direct { program, args }, mut env, .. } =
        real_tool(target, sandbox, &[])
    else {
        unreachable!("a tool is run with no shell")
    };
    // The rest comes from the caller, who may have changed it on purpose.
    env.retain(|(name, _)| name == "PATH" || target.env.contains_key(name));
    let wiring = Wiring { program, args, env, log: is_tapped.then(|| log(sandbox)) };
    let wiring = serde_json::to_vec(&wiring).map_err(Error::input)?;
    let wiring = write_inside(sandbox.root(), WIRING, &wiring)?;
    let launcher = sandbox.bin().join(&cli.bin);
    let write = || {
        let ours = env::current_exe()?;
        let argv = [&*ours.to_string_lossy(), SHIM_COMMAND, &wiring.to_string_lossy()];
        fs::create_dir_all(sandbox.bin())?;
        _ = fs::remove_file(&launcher);
        platform::write_launcher(&launcher, &argv)
    };
    write().map_err(|cause| Error::unwritable(&launcher, cause))
}

fn log(sandbox: &Sandbox) -> PathBuf {
    sandbox.root().join(CALLS)
}

/// Takes the calls that the shim wrote down, in the order they began. Nothing is redacted yet.
pub(crate) fn take_calls(cli: &Cli, usage: &RegexSet, sandbox: &Sandbox) -> Vec<TapRecord> {
    let bytes = fs::read(log(sandbox)).unwrap_or_default();
    _ = fs::remove_file(log(sandbox));
    let (mut calls, mut running) = (Vec::new(), HashMap::new());
    for line in bytes.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice) {
        match line {
            Line::Began { pid, at, argv } => {
                running.insert(pid, calls.len());
                calls.push((at, argv, Ending::default()));
            }
            Line::Ended { pid, ending } => {
                if let Some(at) = running.remove(&pid) {
                    calls[at].2 = ending;
                }
            }
        }
    }
    calls.into_iter().map(|(at, argv, ending)| record(cli, usage, at, argv, ending)).collect()
}

/// Whether the tool took `-h` for help. If `db -h HOST drop` were a lookup, no check would see it.
fn got_short_help(argv: &[String], ending: &Ending) -> bool {
    let said = format!("{}\n{}", ending.stdout, ending.stderr).to_lowercase();
    let is_page = ["usage", "synopsis", "options", "commands", "flags", "--help"]
        .iter()
        .any(|it| said.contains(it));
    let is_answered = ending.exit_code == Some(0) || ending.was_cut_short;
    // After `-h HOST`, a usage line with an error is about something else.
    let asking = if is_answered { argv } else { &argv[argv.len().saturating_sub(1)..] };
    is_page && asking.iter().any(|arg| arg == SHORT_HELP)
}

fn record(cli: &Cli, usage: &RegexSet, at: i64, argv: Vec<String>, ending: Ending) -> TapRecord {
    let got_help = got_short_help(&argv, &ending);
    let Ending { exit_code, duration_ms, output_bytes, stderr, was_cut_short, .. } = ending;
    let line = CommandLine::of(&argv);
    let is_usage = |code| cli.usage_exit_codes.contains(&code) || usage.is_match(&stderr);
    let (class, invalid_kind) = match exit_code {
        _ if argv == ["--version"] => (Class::Meta, None),
        _ if line.asks_for_help() || got_help => (Class::Help, None),
        Some(0) => (Class::Ok, None),
        _ if was_cut_short => (Class::Ok, None),
        Some(126 | 127) => (Class::Invalid, Some(InvalidKind::UnknownTool)),
        Some(code) if is_usage(code) => (Class::Invalid, Some(InvalidKind::Usage)),
        _ => (Class::Failed, None),
    };
    TapRecord {
        started_at: at,
        duration_ms,
        class,
        invalid_kind,
        tool: line.subcommand().into(),
        args: line.flags.into(),
        input_bytes: argv.iter().map(|arg| arg.len() as u64).sum(),
        output_bytes,
        error: Some(stderr).filter(|text| !text.is_empty()),
        exchange: Exchange::Cli(CliCall { argv, exit_code }),
    }
}
