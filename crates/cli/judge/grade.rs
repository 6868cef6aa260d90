//! `trialgate judge grade`.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use trialgate::analysis::JudgeStanding;
use trialgate::datasets::GraderVersion;
use trialgate::graders::{GraderSpec, Setup, Subject};
use trialgate::records::{Case, Grade, GraderError, Meter};
use trialgate::report::judges::GradeView;
use trialgate::run::{Document, environment_redactor};
use trialgate::trace::{Reader, Reading};
use trialgate::{Error, Reason, Result};

use crate::analysis::current_folder;
use crate::context::{Context, Exit};
use crate::exp::execute::runtime;

#[derive(clap::Args)]
pub struct Args {
    /// The grader: a TOML or JSON file, inline JSON, or a kind such as `exact`
    #[arg(short, long, value_name = "SPEC")]
    grader: String,
    /// The file that holds the output, or `-` for stdin
    #[arg(long, value_name = "FILE", env = "TRIALGATE_AGENT_OUTPUT")]
    output: PathBuf,
    /// What the agent did: a transcript, its JSON stream, messages, spans or events [env: TRIALGATE_AGENT_STDOUT]
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Grade what can be read of a trace that is cut or malformed
    #[arg(long)]
    allow_partial_trace: bool,
    /// What the task was given
    #[arg(long, value_name = "TEXT|@FILE", default_value = "", hide_default_value = true)]
    input: String,
    /// The answer
    #[arg(long, value_name = "TEXT|@FILE")]
    expected: Option<String>,
    /// The case's metadata: a TOML or JSON file, or inline JSON
    #[arg(long, value_name = "SPEC")]
    metadata: Option<String>,
    /// Append each model call's tokens and cost to this file, as a line of JSON
    #[arg(long, value_name = "FILE", env = "TRIALGATE_GRADER_USAGE")]
    usage_file: Option<PathBuf>,
}

pub fn run(args: Args, context: &Context) -> Result<Exit> {
    let folder = current_folder()?;
    let build = || {
        let is_kind = args.grader.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-');
        let document = match is_kind {
            true => Document::inline(json!({ "kind": args.grader }), "--grader", &folder),
            false => Document::load(&args.grader, "--grader", &folder)?,
        };
        let spec: GraderSpec = document.parse()?;
        let setup = Setup { folder: document.folder(&[]).into(), ..Setup::default() };
        let grader = spec.build(&setup).map_err(|error| document.blame(&["kind"], error))?;
        Result::<_>::Ok((spec, grader))
    };
    let (spec, grader) = match build() {
        Ok(built) => built,
        Err(error) => return no_verdict(context.fail(&error)),
    };
    if spec.needs_expected() && args.expected.is_none() {
        return Err(Error::usage(format!(
            "grader `{}` has no answer to compare with",
            spec.name()
        ))
        .help("pass `--expected`, or give the grader a `value`"));
    }
    let metadata = args.metadata.map(|spec| Document::load(&spec, "--metadata", &folder)?.parse());
    let case = Case {
        expected: args.expected.as_deref().map(text_or_file).transpose()?.map(Into::into),
        metadata: metadata.transpose()?.unwrap_or_default(),
        ..Case::new("case", text_or_file(&args.input)?)
    };
    let (output, meter) = (read(&args.output)?, Meter::default());
    let mut reading = read_trace(args.trace.as_deref())?;
    if let Some(gaps) = reading.as_ref().and_then(Reading::gaps)
        && !args.allow_partial_trace
    {
        let error = Error::new(Reason::TraceIncomplete, format!("the trace is incomplete: {gaps}"))
            .help("pass `--allow-partial-trace` to grade the rest");
        return no_verdict(context.fail(&error).max(Exit::Unfinished));
    }
    reading.iter_mut().for_each(Reading::drop_gaps);
    let trace = reading.map(|it| {
        json!(it.traces.iter().flat_map(|trace| &trace.events).collect::<Vec<_>>()).to_string()
    });
    let version = GraderVersion { name: grader.name().into(), version: grader.version().into() };
    let standing = JudgeStanding::of(&version, &context.store.calibrations()?);

    let runtime = runtime()?;
    let subject = Subject { case: &case, output: &output, trace: trace.as_deref(), meter: &meter };
    let result = runtime.block_on(grader.grade(subject));
    args.usage_file.iter().try_for_each(|path| append_usage(path, &meter))?;
    let redactor = environment_redactor().with_secrets(grader.secrets());
    let grade = match result {
        Ok(grade) => grade,
        Err(GraderError(cause)) => {
            let error = Error::new(Reason::GraderError, redactor.redact(&cause))
                .at(format!("grader `{}`", version.name))
                .help("this is not a fail: fix the grader, and grade again");
            return no_verdict(context.fail(&error).max(Exit::Unfinished));
        }
    };
    let exit = if grade.pass { Exit::Done } else { Exit::No };
    let view = GradeView {
        grade: Grade { reason: redactor.redact(&grade.reason).into(), ..grade },
        spend: meter.spent(),
        caveats: standing.caveat().filter(|_| spec.is_judge()).into_iter().collect(),
        grader: version.name,
        version: version.version,
    };
    context.show(&view).and(Ok(exit))
}

/// Tells the trial of a repository task, if this is its verifier, that `exit` is no fail.
fn no_verdict(exit: Exit) -> Result<Exit> {
    if let Some(path) = std::env::var_os("TRIALGATE_NO_VERDICT").map(PathBuf::from) {
        fs::write(&path, (exit as u8).to_string()).map_err(|it| Error::unwritable(&path, it))?;
    }
    Ok(exit)
}

/// The trace that was named, or else the agent's stdout if that is one.
fn read_trace(named: Option<&Path>) -> Result<Option<Reading>> {
    let Some(path) = named else {
        let stdout = std::env::var_os("TRIALGATE_AGENT_STDOUT").filter(|it| !it.is_empty());
        return stdout.map_or(Ok(None), |path| Reader::default().read(Path::new(&path)));
    };
    Reader::default().read(path)?.map(Some).ok_or_else(|| {
        Error::input("it is not a trace").at(path.display())
            .help("give a Claude Code or Codex transcript or JSON stream, OpenAI messages, spans or events")
    })
}

pub fn text_or_file(given: &str) -> Result<String> {
    given.strip_prefix('@').map_or(Ok(given.into()), |path| read(Path::new(path)))
}

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = match path == Path::new("-") {
        true => io::stdin().read_to_end(&mut bytes).map(|_| bytes),
        false => fs::read(path),
    };
    let bytes = read.map_err(|cause| Error::unreadable(path, cause))?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}

fn append_usage(path: &Path, meter: &Meter) -> Result<()> {
    let lines: String =
        meter.charges().iter().map(|charge| format!("{}\n", json!(charge))).collect();
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(lines.as_bytes()))
        .map_err(|it| Error::unwritable(path, it))
}
