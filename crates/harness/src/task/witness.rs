//! Witnesses: tests of something that a task's verifier misses.

use serde::{Deserialize, Serialize};
use trialgate_records::{Digest, Error, Result};

use super::{Files, RepoTask, check_path};

const SETTINGS: &str = "witness.toml";

/// A test that a right solution passes. A task keeps it in `witnesses/ID/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    /// Its folder's name.
    #[serde(skip)]
    pub id: String,
    /// A shell line, run at the tree's root, that exits 0 when the requirement is met.
    pub command: String,
    /// The part of the instruction that it tests.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requirement: Option<String>,
    /// Its files, by their path in the tree.
    #[serde(skip)]
    pub files: Files,
}

impl Witness {
    /// A witness whose id is a hash of its command and files.
    ///
    /// # Errors
    ///
    /// If the command is empty, or a path leaves the tree.
    pub fn new(command: String, requirement: Option<String>, files: Files) -> Result<Self> {
        if command.trim().is_empty() {
            return Err(Error::usage("the witness's command is empty").help("give a shell line"));
        }
        files.keys().try_for_each(|path| check_path(path))?;
        let digest =
            files.iter().fold(Digest::default().add_bytes(&command), |all, (path, file)| {
                all.add_bytes(path).add_bytes(&file.bytes)
            });
        Ok(Self { id: digest.hex()[..8].into(), command, requirement, files })
    }

    fn folder(&self) -> String {
        format!("witnesses/{}/", self.id)
    }
}

impl RepoTask {
    /// Its witnesses.
    ///
    /// # Errors
    ///
    /// If one's settings cannot be read.
    pub fn witnesses(&self) -> Result<Vec<Witness>> {
        let settings = self.files_in("witnesses/").filter_map(|(path, file)| {
            path.split_once('/').filter(|it| it.1 == SETTINGS).map(|(id, _)| (id, file))
        });
        let mut witnesses = Vec::new();
        for (id, file) in settings {
            let witness: Witness = toml::from_slice(&file.bytes).map_err(|cause| {
                Error::spec(cause.message().trim())
                    .at(format!("witnesses/{id}/{SETTINGS}"))
                    .help("it holds a `command`, and may hold a `requirement`")
            })?;
            let folder = format!("witnesses/{id}/files/");
            let files = self.files_in(&folder).map(|(path, file)| (path.into(), file.clone()));
            witnesses.push(Witness { id: id.into(), files: files.collect(), ..witness });
        }
        Ok(witnesses)
    }

    /// Keeps a witness with it.
    ///
    /// # Errors
    ///
    /// If the witness would replace one of the verifier's files.
    pub fn add_witness(&mut self, witness: &Witness) -> Result<()> {
        for (path, file) in &witness.files {
            if self.files.get(&format!("tests/{path}")).is_some_and(|hidden| hidden != file) {
                return Err(Error::usage(format!(
                    "the witness would replace the hidden file {path}"
                ))
                .help("give it another place, as `--witness PATH=FILE`"));
            }
        }
        let folder = witness.folder();
        self.add_file(
            &format!("{folder}{SETTINGS}"),
            toml::to_string(witness).map_err(Error::spec)?,
        );
        let placed =
            witness.files.iter().map(|(path, it)| (format!("{folder}files/{path}"), it.clone()));
        self.files.extend(placed);
        Ok(())
    }

    /// Makes a witness part of the verifier.
    ///
    /// # Errors
    ///
    /// As for [`add_witness`](Self::add_witness).
    pub fn promote(&mut self, witness: &Witness) -> Result<()> {
        self.add_witness(witness)?;
        let folder = witness.folder();
        self.files.retain(|path, _| !path.starts_with(&folder));
        self.files
            .extend(witness.files.iter().map(|(path, it)| (format!("tests/{path}"), it.clone())));
        // A comment or a here-document would swallow a bracket on its own line.
        let grouped = |line: &str| {
            format!("( {}{})", line.trim(), if line.contains(['#', '\n']) { "\n" } else { " " })
        };
        let command = &mut self.spec.verifier.command;
        *command = format!("{} && {}", grouped(command), grouped(&witness.command));
        Ok(())
    }
}
