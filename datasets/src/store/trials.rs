//! An experiment's trials: in its journal while it runs, and in two Parquet files afterwards.
//!
//! While a journal exists it is the whole truth, and the Parquet files are ignored. So a crash at
//! any point of a compaction or a resume loses nothing.

use std::fs;

use serde_json::{Map, Value};
use trialgate_records::{Error, Graded, Result};

use super::journal::{Append, Journal};
use super::{Design, Experiment, Store, rows};
use crate::table::parquet::ParquetFile;
use crate::table::{Cell, Column, Kind, Reader, Schema, Table, Wanted, Writer, key_of};
use crate::{Dataset, Labels, Query, column};

const FACTS: [&str; 4] = [column::CLUSTER, column::KIND, column::SPLIT, column::CASE_HASH];

type Visit<'a> = &'a mut dyn FnMut(&mut Table) -> Result<()>;

impl Store {
    /// Opens an experiment's journal to add trials. If it has none, one is made of what `fill`
    /// appends, each trial with its slot.
    ///
    /// # Errors
    ///
    /// If the store cannot be written, or `fill` fails.
    pub fn open_journal(
        &self,
        experiment: &Experiment,
        fill: impl FnOnce(Append<'_>) -> Result<()>,
    ) -> Result<Journal> {
        let folder = self.create_folder(experiment)?;
        // Temporary files that a killed process left behind.
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"."))
        {
            _ = fs::remove_file(entry.path());
        }
        let path = self.journal_file(&experiment.id);
        if !path.exists() {
            Journal::create(&path, fill)?;
        }
        Journal::open(&path, true)?.ok_or_else(|| Error::unwritable(&path, "it was removed"))
    }

    /// Turns a journal into Parquet files, saves the manifest, and then removes the journal.
    ///
    /// # Errors
    ///
    /// If the store cannot be written. The journal then stays, and the run can be resumed.
    pub fn compact(&self, experiment: &Experiment, journal: Journal) -> Result<()> {
        let schema = rows::schema(&experiment.design);
        self.write_tables(experiment, schema, |write| {
            journal_batches(&journal, experiment, &mut |table| write(table))
        })?;
        self.save(experiment)?;
        drop(journal);
        let path = self.journal_file(&experiment.id);
        fs::remove_file(&path).map_err(|cause| Error::unwritable(&path, cause))
    }

    /// Writes the trials of `parts`, each from its own store, as those of `merged`. It appears
    /// once it is [saved](Store::save).
    ///
    /// # Errors
    ///
    /// If a part cannot be read, or the store cannot be written.
    pub fn concatenate(&self, merged: &Experiment, parts: &[(&Self, &Experiment)]) -> Result<()> {
        self.write_tables(merged, rows::schema(&merged.design), |write| {
            parts.iter().try_for_each(|(from, part)| {
                from.own_batches(part, &|_| true, &mut |table| write(table))
            })
        })
    }

    /// Calls `visit` with each stored trial of an experiment, outputs included.
    ///
    /// # Errors
    ///
    /// If its files cannot be read, or `visit` fails.
    pub fn each_trial(
        &self,
        experiment: &Experiment,
        visit: &mut dyn FnMut(Graded) -> Result<()>,
    ) -> Result<()> {
        self.own_batches(experiment, &|_| true, &mut |table| {
            rows::trials(table, &experiment.design).try_for_each(&mut *visit)
        })
    }

    /// Hands over an experiment's results table in batches, with the columns that describe its cases.
    pub(crate) fn each_batch(
        &self,
        experiment: &Experiment,
        load: &dyn Fn(&str) -> bool,
        with_metadata: bool,
        visit: Visit<'_>,
    ) -> Result<()> {
        let cases = self.case_columns(experiment, load, with_metadata)?;
        self.own_batches(experiment, load, &mut |table| {
            let own = table.columns.len();
            if let Some(cases) = &cases {
                cases.join(table)?;
            }
            table.set_name(format!("experiment `{}`", experiment.id));
            visit(table)?;
            table.columns.truncate(own);
            Ok(())
        })
    }

    /// The columns of [`Store::each_batch`].
    pub(crate) fn schema(&self, experiment: &Experiment) -> Result<Schema> {
        let Some(cases) = self.case_columns(experiment, &|_| true, true)? else {
            let [trials, scores, _] = self.experiment_files(&experiment.id);
            let mut schema = ParquetFile::open(&scores)?.schema;
            schema.merge(ParquetFile::open(&trials)?.schema);
            return Ok(schema);
        };
        let mut schema = rows::schema(&experiment.design);
        schema.merge(Schema(
            cases.columns.iter().map(|column| (column.name().into(), column.kind())).collect(),
        ));
        Ok(schema)
    }

    /// Writes the batches that `produce` hands over, with outputs and scores in separate files.
    pub(crate) fn write_tables(
        &self,
        experiment: &Experiment,
        schema: Schema,
        produce: impl FnOnce(&mut dyn FnMut(&Table) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        self.create_folder(experiment)?;
        let is_key = |name: &str| [column::CASE_ID, column::TRIAL].contains(&name);
        let is_score = |name: &str| {
            [column::OUTCOME, column::PASS, column::SCORE].contains(&name)
                || column::is_of_a_grader(name)
        };
        let part = |scores: bool| {
            let kept = |(name, _): &&(String, Kind)| is_key(name) || is_score(name) == scores;
            Schema(schema.0.iter().filter(kept).cloned().collect())
        };
        let [trials, scores, _] = self.experiment_files(&experiment.id);
        let mut writers =
            [Writer::create(&trials, part(false))?, Writer::create(&scores, part(true))?];
        produce(&mut |table| writers.iter_mut().try_for_each(|writer| writer.write(table)))?;
        writers.into_iter().try_for_each(Writer::finish)
    }

    fn own_batches(
        &self,
        experiment: &Experiment,
        load: &dyn Fn(&str) -> bool,
        visit: Visit<'_>,
    ) -> Result<()> {
        if let Some(journal) = Journal::open(&self.journal_file(&experiment.id), false)? {
            return journal_batches(&journal, experiment, visit);
        }
        let [trials, scores, _] = self.experiment_files(&experiment.id);
        let (trials, scores) = (ParquetFile::open(&trials)?, ParquetFile::open(&scores)?);
        (0..scores.batches().max(trials.batches())).try_for_each(|at| {
            let mut table = scores.batch(at, load)?;
            let rest = trials.batch(at, &|key| load(key) && key != column::CASE_ID)?;
            if rest.len() != table.len() {
                let cause =
                    format!("the trials and scores of experiment `{}` do not match", experiment.id);
                return Err(Error::input(cause).help("restore its folder, or remove it"));
            }
            let is_new =
                |column: &Column| ![column::CASE_ID, column::TRIAL].contains(&column.name());
            table.columns.extend(rest.columns.into_iter().filter(is_new));
            visit(&mut table)
        })
    }

    fn case_columns(
        &self,
        experiment: &Experiment,
        load: &dyn Fn(&str) -> bool,
        with_metadata: bool,
    ) -> Result<Option<CaseColumns>> {
        let Some(dataset) = &experiment.dataset else { return Ok(None) };
        let facts: Vec<_> = FACTS.into_iter().filter(|name| load(name)).collect();
        let is_read = |key: &str| {
            key == "id"
                || facts.contains(&key)
                || with_metadata && ["tags", "metadata"].contains(&key)
        };
        let table =
            Reader::new(&self.dataset_file(dataset)?, Wanted { load: &is_read, ..Wanted::ALL })
                .read()?;

        CaseColumns::of(&table, &experiment.design, load, with_metadata).map(Some)
    }
}

impl Query {
    /// Checks that a run of `dataset` with this design will have the columns that it names.
    ///
    /// # Errors
    ///
    /// If one is not a standard column, a grader, a metric or a key of the cases' metadata.
    pub fn check_for_run(&self, design: &Design, dataset: &Dataset) -> Result<()> {
        if !self.names_other_columns() {
            return Ok(());
        }
        let mut table = rows::empty_table(design);
        table.columns.extend(CaseColumns::of(dataset.table(), design, &|_| false, true)?.columns);
        table.columns.extend(FACTS.map(Column::new));
        table.set_name("this run".into());
        Self { case_column: None, ..self.clone() }.check(&table)
    }
}

fn journal_batches(journal: &Journal, experiment: &Experiment, visit: Visit<'_>) -> Result<()> {
    let design = &experiment.design;
    let mut table = rows::empty_table(design);
    for trial in journal.trials() {
        if table.is_full() {
            visit(&mut table)?;
            table.clear();
        }
        rows::push(&mut table, &trial?.1, design);
    }
    visit(&mut table)
}

/// What a dataset says of its cases, as columns to set beside their trials.
#[derive(Default)]
struct CaseColumns {
    ids: Labels,
    columns: Vec<Column>,
}

impl CaseColumns {
    fn of(
        table: &Table,
        design: &Design,
        load: &dyn Fn(&str) -> bool,
        with_metadata: bool,
    ) -> Result<Self> {
        let facts: Vec<_> = FACTS.into_iter().filter(|name| load(name)).collect();
        let mut cases = Self::default();
        let (ids, metadata) = (table.require("id")?, table.require("metadata")?);
        (0..table.len())
            .for_each(|row| _ = cases.ids.intern(&ids.get(row).text().unwrap_or_default()));
        let described = facts.iter().chain(with_metadata.then_some(&"tags"));
        cases.columns = described.filter_map(|name| table.column(name)).cloned().collect();
        cases.columns.retain(|column| column.name() != "tags" || !column.is_null());
        let standard = rows::schema(design).0.into_iter().map(|(name, _)| key_of(&name));
        let taken: Vec<_> = standard
            .chain(
                [&FACTS[..], &["tags", column::RUN, column::RUN_DESIGN]]
                    .concat()
                    .into_iter()
                    .map(Into::into),
            )
            .collect();
        cases.columns.extend(metadata_columns(metadata, table.len(), &taken, load));
        Ok(cases)
    }

    fn join(&self, table: &mut Table) -> Result<()> {
        let ids = table.require(column::CASE_ID)?;
        let rows: Vec<_> =
            (0..table.len()).map(|row| self.ids.find(&ids.get(row).text()?)).collect();
        table.columns.extend(self.columns.iter().map(|column| column.take(rows.iter().copied())));
        Ok(())
    }
}

/// A column for each key of the cases' metadata that holds plain values.
fn metadata_columns(
    metadata: &Column,
    cases: usize,
    taken: &[String],
    load: &dyn Fn(&str) -> bool,
) -> Vec<Column> {
    let (mut names, mut columns) = (Labels::default(), Vec::<(Column, bool)>::new());
    for row in 0..cases {
        let Cell::Json(json) = metadata.get(row) else { continue };
        let fields: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
        for (name, value) in
            fields.iter().filter(|(_, value)| !value.is_array() && !value.is_object())
        {
            let key = key_of(name);
            let at = names.intern(&key);
            if at == columns.len() {
                let is_taken = taken.contains(&key) || column::is_of_a_grader(&key);
                let column =
                    Column::new(if is_taken { format!("metadata_{name}") } else { name.clone() });
                let is_loaded = load(column.key());
                columns.push((column, is_loaded));
            }
            if let (column, true) = &mut columns[at] {
                column.set_value(row, value);
            }
        }
    }
    columns.into_iter().map(|(column, _)| column).collect()
}
