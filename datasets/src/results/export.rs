//! Moves results between files and the store.

use std::borrow::Cow;
use std::path::Path;

use trialgate_records::{Digest, Error, Result};
use trialgate_redact::{Redactor, environment_redactor};

use super::file::{RunDesign, name_of, read_rows};
use super::{Query, Source, column};
use crate::table::{Cell, Column, Format, Kind, Schema, Table, Writer};
use crate::{Design, Experiment, Git, Store};

impl Source {
    /// Hands `visit` the rows behind its observations, in the same order, in batches, as an export
    /// would have them. Only the columns that `load` accepts need be filled in.
    ///
    /// # Errors
    ///
    /// If it cannot be read a second time, as a pipe cannot.
    pub fn each_batch(
        &self,
        store: &Store,
        query: &Query,
        load: &dyn Fn(&str) -> bool,
        visit: &mut dyn FnMut(&Table),
    ) -> Result<()> {
        match self {
            Self::File { path, .. } if !path.is_file() && !path.is_dir() => {
                Err(Error::usage("a pipe cannot be read twice").help("save the results to a file"))
            }
            Self::File { path, run } => {
                read_rows(path, run.as_deref(), query)?
                    .whole()?
                    .iter()
                    .for_each(|(_, table)| visit(table));
                Ok(())
            }
            Self::Stored(all) => all.iter().try_for_each(|experiment| {
                store.each_batch(
                    experiment,
                    &|key| key == column::CASE_ID || load(key),
                    false,
                    &mut |table| {
                        visit(table);
                        Ok(())
                    },
                )
            }),
        }
    }
}

/// Writes the trials of every run of `sources` as one table, in the format that the extension of
/// `path` names. Returns the number of rows.
///
/// # Errors
///
/// If a source cannot be read or the file cannot be written. Nothing is then left at `path`.
pub fn export(sources: &[Source], store: &Store, query: &Query, path: &Path) -> Result<usize> {
    Format::of(path)?;
    let mut runs = Vec::new();
    for source in sources {
        match source {
            Source::File { path, run } => {
                let read = read_rows(path, run.as_deref(), query)?.whole()?;
                runs.extend(read.into_iter().map(|(experiment, table)| (experiment, Some(table))));
            }
            Source::Stored(all) => {
                runs.extend(all.iter().map(|experiment| (experiment.clone(), None)))
            }
        }
    }
    let mut schema = Schema(vec![(column::RUN.into(), Kind::Text)]);
    for (at, (experiment, table)) in runs.iter().enumerate() {
        if runs[..at].iter().any(|(earlier, _)| earlier.id == experiment.id) {
            return Err(Error::usage(format!("`{}` is given twice", experiment.id))
                .help("name each run once"));
        }
        schema.merge(
            table.as_ref().map_or_else(|| store.schema(experiment), |table| Ok(table.schema()))?,
        );
    }
    if runs.iter().any(|(experiment, _)| design_of(experiment).is_some()) {
        schema.0.push((column::RUN_DESIGN.into(), Kind::Text));
    }

    let labels =
        Experiment::labels(&runs.iter().map(|(experiment, _)| experiment).collect::<Vec<_>>());
    let mut writer = Writer::create(path, typed(schema))?;
    let mut rows = 0;
    for ((experiment, table), label) in runs.into_iter().zip(labels) {
        let mut design = design_of(&experiment);
        let mut write = |table: &mut Table| {
            table.put(Column::of(column::RUN, std::iter::repeat_n(&*label, table.len())));
            table.put(Column::of(column::RUN_DESIGN, design.take().as_deref()));
            rows += table.len();
            writer.write(table)
        };
        match table {
            Some(mut table) => write(&mut table)?,
            None => store.each_batch(&experiment, &|_| true, true, &mut write)?,
        }
    }
    writer.finish().map(|()| rows)
}

/// An empty `score` would be written as text, which no query can average.
fn typed(mut schema: Schema) -> Schema {
    let empty_score = schema.0.iter_mut().find(|it| it.0 == column::SCORE && it.1 == Kind::Unknown);
    empty_score.into_iter().for_each(|(_, kind)| *kind = Kind::Float);
    schema
}

/// A run that was only ever a table has no design, and its path is nobody else's business.
fn design_of(experiment: &Experiment) -> Option<String> {
    let design = Design { origin: Some(experiment.identity().into()), ..experiment.design.clone() };
    let json = serde_json::to_string(&RunDesign {
        status: experiment.status,
        git: experiment.git.clone(),
        design,
    })
    .ok();
    json.filter(|_| experiment.design.planned_trials > 0)
}

/// Removes credentials from what a task or its tool wrote.
fn redact(table: &mut Table, redactor: &Redactor) {
    let rows = 0..table.len();
    let is_written = |key: &str| {
        [column::OUTPUT, column::ERROR, column::TRACE].contains(&key) || key.ends_with("reason")
    };
    for column in table.columns.iter_mut().filter(|column| is_written(column.key())) {
        for row in rows.clone() {
            let Some(text) = column.get(row).text() else { continue };
            if let Cow::Owned(clean) = redactor.redact(&text) {
                column.set(row, Cell::Text(&clean));
            }
        }
    }
}

impl Store {
    /// Stores each run of a results file as an experiment. `name` replaces the name of a lone run,
    /// and goes before the names of several.
    ///
    /// # Errors
    ///
    /// If the source is not a file, or cannot be read. Nothing is then stored.
    pub fn import(
        &self,
        source: &Source,
        query: &Query,
        name: Option<&str>,
    ) -> Result<Vec<Experiment>> {
        let Source::File { path, run } = source else {
            return Err(
                Error::usage("that experiment is already stored").help("name a file to import")
            );
        };
        let runs = read_rows(path, run.as_deref(), query)?.whole()?;
        self.store_runs(&self.new_run_id(name.unwrap_or(&name_of(path))), runs, query, name)
    }

    /// As [`import`](Self::import), for a file's text, and with the commit that it is of. The same
    /// text and arguments are stored once: the flag says whether this was the first time.
    ///
    /// # Errors
    ///
    /// If it cannot be read. Nothing is then stored.
    pub fn import_once(
        &self,
        text: &str,
        query: &Query,
        name: Option<&str>,
        commit: Option<&str>,
    ) -> Result<(Vec<Experiment>, bool)> {
        const STEM: &str = "trials";
        let folder =
            tempfile::tempdir().map_err(|cause| Error::unwritable(STEM.as_ref(), cause))?;
        let path = folder.path().join(STEM);
        std::fs::write(&path, text).map_err(|cause| Error::unwritable(&path, cause))?;
        let shown = |text: String| text.replace(&*path.to_string_lossy(), "the table");
        let read = read_rows(&path, None, query).and_then(|read| read.whole());
        let mut runs = read.map_err(|it| Error { message: shown(it.message), ..it })?;
        let own = path.canonicalize().unwrap_or(path).display().to_string();
        for (run, _) in &mut runs {
            run.design.origin.take_if(|origin| origin.starts_with(&own));
            run.git = commit.map(|it| Git { commit: it.into(), dirty: false }).or(run.git.take());
        }
        let given = [query.case_column.as_deref(), query.metric.as_deref(), commit, Some(text)];
        let content =
            given.map(Option::unwrap_or_default).iter().fold(Digest::default(), Digest::add_bytes);
        let first = runs.first().map_or(STEM, |(run, _)| &run.name);
        let (run_id, _lock) = self.claim_run_id(name.unwrap_or(first), content)?;
        let stored = |arm| self.experiment(&Experiment::of_run(&run_id, arm, runs.len(), "").id);
        match (0..runs.len()).map(stored).collect::<Result<Option<Vec<_>>>>()? {
            Some(all) => Ok((all, false)),
            None => self.store_runs(&run_id, runs, query, name).map(|all| (all, true)),
        }
    }

    fn store_runs(
        &self,
        run_id: &str,
        runs: Vec<(Experiment, Table)>,
        query: &Query,
        name: Option<&str>,
    ) -> Result<Vec<Experiment>> {
        let (count, redactor) = (runs.len(), environment_redactor());
        let mut schema = Schema::default();
        runs.iter().for_each(|(_, table)| schema.merge(table.schema()));
        let mut stored = Vec::new();
        for (arm, (read, mut table)) in runs.into_iter().enumerate() {
            let name = match name {
                Some(name) if count > 1 => format!("{name}/{}", read.name),
                name => name.map_or(read.name, Into::into),
            };
            let mut experiment = Experiment::of_run(run_id, arm, count, &name);
            (experiment.status, experiment.git, experiment.design) =
                (read.status, read.git, read.design);
            experiment.metric.clone_from(&query.metric);
            redact(&mut table, &redactor);
            self.write_tables(&experiment, typed(schema.clone()), |write| write(&table))?;
            stored.push(experiment);
        }
        // Manifests go last, so that a failed import shows no run at all.
        stored.iter().try_for_each(|experiment| self.save(experiment)).map(|()| stored)
    }
}
