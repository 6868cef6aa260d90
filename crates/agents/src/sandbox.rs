//! A trial's scratch folder.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use trialgate_exec::{Command, Program};
use trialgate_records::{Fault, FaultKind};
use walkdir::WalkDir;

use crate::environment;

/// A fault of something that failed before the task started. It leaves the trial unknown.
pub fn setup_fault(cause: impl Display) -> Fault {
    Fault::new(FaultKind::Setup, cause)
}

/// A scratch folder with `work/`, `home/`, `bin/`, `hidden/` and `tmp/`, and a clean environment.
///
/// It keeps trials apart from each other and from the user's files and keys. It is no security
/// boundary: a program in it can still read and reach whatever the user can.
#[derive(Debug)]
pub struct Sandbox {
    root: PathBuf,
    keep: bool,
    env: BTreeMap<String, String>,
}

impl Sandbox {
    /// Makes one in the system's temporary folder. Dropping it deletes it, unless `keep`.
    ///
    /// # Errors
    ///
    /// A setup fault, if the folders cannot be made.
    pub fn new(keep: bool) -> Result<Self, Fault> {
        Self::create(keep).map_err(|cause| {
            let folder = env::temp_dir();
            setup_fault(format!("cannot make a sandbox in {}: {cause}", folder.display()))
        })
    }

    fn create(keep: bool) -> io::Result<Self> {
        let parent = std::path::absolute(env::temp_dir())?;
        let root = tempfile::Builder::new().prefix("trialgate-").tempdir_in(parent)?.keep();
        let mut sandbox = Self { root, keep, env: environment::allowed() };
        trialgate_exec::platform::make_private(&sandbox.root)?;
        let (home, tmp) = (sandbox.home(), sandbox.tmp());
        for folder in [&sandbox.work(), &home, &sandbox.bin(), &sandbox.hidden(), &tmp] {
            fs::create_dir(folder)?;
        }
        let ours = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([sandbox.bin()].into_iter().chain(env::split_paths(&ours)));
        let path = PathBuf::from(path.map_err(io::Error::other)?);
        let places = [
            ("PATH", &path),
            ("HOME", &home),
            ("USERPROFILE", &home),
            ("TMPDIR", &tmp),
            ("TEMP", &tmp),
            ("TMP", &tmp),
            // Were the temporary folder in a repository, git would otherwise find and change it.
            ("GIT_CEILING_DIRECTORIES", &sandbox.root.clone()),
        ];
        places.into_iter().for_each(|(name, place)| sandbox.set_env(name, place.display()));
        Ok(sandbox)
    }

    /// The folder that holds the others. Logs and the like can go here.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Where commands and agents run.
    pub fn work(&self) -> PathBuf {
        self.root.join("work")
    }

    /// `HOME`, which also holds an agent's own configuration.
    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// The first folder on `PATH`.
    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    /// For what only setup and checks may see; see [`stow_hidden`](Self::stow_hidden).
    pub fn hidden(&self) -> PathBuf {
        self.root.join("hidden")
    }

    /// `TMPDIR`.
    pub fn tmp(&self) -> PathBuf {
        self.root.join("tmp")
    }

    /// Sets a variable for every later command, and for the agent.
    pub fn set_env(&mut self, name: &str, value: impl Display) {
        self.env.insert(name.into(), value.to_string());
    }

    /// The whole environment of its commands. It has none of the user's credentials.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env.clone().into_iter().collect()
    }

    /// A command that runs in `work/` with [`env`](Self::env) alone.
    pub fn command(&self, program: Program) -> Command {
        let cwd = Some(self.work());
        Command { cwd, env: self.env(), inherit_env: false, ..Command::new(program) }
    }

    /// As [`command`](Self::command), for a shell line.
    pub fn shell(&self, line: &str) -> Command {
        self.command(Program::Shell(line.into()))
    }

    /// Moves `hidden/` off the disk and into memory, for while a driver runs.
    ///
    /// # Errors
    ///
    /// A setup fault, if it cannot be read or removed, or holds more than 256 MiB.
    pub fn stow_hidden(&self) -> Result<Stowed, Fault> {
        let stowed = Stowed::read(&self.hidden());
        let stowed =
            stowed.map_err(|cause| setup_fault(format!("cannot stow hidden/: {cause}")))?;
        crate::remove_inside(&self.root, "hidden").map_err(setup_fault)?;
        Ok(stowed)
    }

    /// Puts `hidden/` back as it was, in place of anything that has taken its name.
    ///
    /// # Errors
    ///
    /// A setup fault, if it cannot be written.
    pub fn restore_hidden(&self, stowed: Stowed) -> Result<(), Fault> {
        crate::remove_inside(&self.root, "hidden").map_err(setup_fault)?;
        stowed.write().map_err(|cause| setup_fault(format!("cannot restore hidden/: {cause}")))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.keep || fs::remove_dir_all(&self.root).is_ok() {
            return;
        }
        // Some package managers leave folders that cannot be written to.
        let entries = WalkDir::new(&self.root).into_iter().flatten();
        for folder in entries.filter(|entry| entry.file_type().is_dir()) {
            let _ = trialgate_exec::platform::make_executable(folder.path());
        }
        let _ = fs::remove_dir_all(&self.root);
    }
}

/// What a sandbox's `hidden/` held.
#[derive(Debug)]
pub struct Stowed(Vec<(PathBuf, Entry)>);

#[derive(Debug)]
enum Entry {
    Folder,
    Link(PathBuf),
    File(Vec<u8>, fs::Permissions),
}

impl Stowed {
    const MAX_BYTES: u64 = 256 << 20;

    fn read(folder: &Path) -> io::Result<Self> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for found in WalkDir::new(folder) {
            let found = found?;
            let about = found.metadata()?;
            bytes += about.len();
            let entry = if bytes > Self::MAX_BYTES {
                return Err(io::Error::other("it holds more than 256 MiB"));
            } else if about.is_file() {
                Entry::File(fs::read(found.path())?, about.permissions())
            } else if about.is_symlink() {
                Entry::Link(fs::read_link(found.path())?)
            } else {
                Entry::Folder
            };
            entries.push((found.into_path(), entry));
        }
        Ok(Self(entries))
    }

    fn write(self) -> io::Result<()> {
        self.0.into_iter().try_for_each(|(path, entry)| match entry {
            Entry::Folder => fs::create_dir(path),
            Entry::Link(target) => trialgate_exec::platform::symlink(&target, &path),
            Entry::File(bytes, mode) => {
                fs::write(&path, bytes).and_then(|()| fs::set_permissions(&path, mode))
            }
        })
    }
}
