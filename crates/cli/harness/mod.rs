//! `trialgate harness`.

mod compare;

use std::path::PathBuf;

use trialgate::Result;
use trialgate::agents::{Bundle, Settings};
use trialgate::harness::ab::{BundleListView, SnapshotView};
use trialgate::harness::suite::project_root;

use crate::analysis::current_folder;
use crate::context::{Context, Exit};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Store an agent's instructions, skills, hooks, MCP servers and settings as a bundle
    Snapshot(SnapshotArgs),
    /// List the stored bundles
    List,
    /// Run two bundles on repo tasks, and compare them
    Compare(Box<compare::Args>),
}

#[derive(clap::Args)]
pub struct SnapshotArgs {
    /// claude-code or codex [default: that of the project's harness.toml, else claude-code]
    #[arg(short, long)]
    agent: Option<String>,
    /// Any other agent: a shell line that reads the instruction on stdin
    #[arg(long, value_name = "LINE", conflicts_with = "agent")]
    command: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// What to call the bundle [default: the agent's name]
    #[arg(long)]
    name: Option<String>,
    /// The project [default: the git repository, else the current folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Read the settings from this file, rather than the project's harness.toml
    #[arg(long)]
    file: Option<PathBuf>,
    /// Also take your own instructions, skills and settings, from your home folder
    #[arg(long)]
    user: bool,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Snapshot(args) => snapshot(args, context),
            Self::List => context.show(&BundleListView::new(Bundle::list(&context.store)?)),
            Self::Compare(args) => compare::run(&args, context),
        }
    }
}

fn project() -> Result<PathBuf> {
    let here = current_folder()?;
    Ok(project_root(&here).into())
}

fn snapshot(args: SnapshotArgs, context: &Context) -> Result<Exit> {
    let SnapshotArgs { agent, command, model, name, dir, file, user } = args;
    let settings = match (&file, &dir) {
        (Some(file), _) => Settings::read(file)?,
        (None, Some(dir)) => Settings::of_project(dir)?,
        (None, None) => Settings::of_project(&project()?)?,
    };
    let settings = settings.overridden(agent.as_deref(), model.as_deref());
    let settings = Settings {
        command: command.or(settings.command),
        name: name.or(settings.name),
        dir: dir.or(settings.dir),
        user: user || settings.user,
        ..settings
    };
    let snapshot = settings.snapshot()?;
    let earlier = Bundle::load(&context.store, &snapshot.bundle.name).ok();
    snapshot.bundle.save(&context.store)?;
    context.show(&SnapshotView::new(snapshot, earlier.as_ref()))
}
