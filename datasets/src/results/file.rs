//! Results tables in files, which may hold several runs.

use std::path::Path;

use serde::{Deserialize, Serialize};
use trialgate_records::{Error, Result};

use super::collect::Collector;
use super::layout::Layout;
use super::open::Opened;
use super::standard::{number_trials, standardise};
use super::{Query, Results, column};
use crate::table::{Column, Table, Wanted};
use crate::{Design, Experiment, Git, Labels, Status};

/// What a gate must know about a run beside its rows. An export holds it on the run's first row.
#[derive(Serialize, Deserialize)]
pub(super) struct RunDesign {
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<Git>,
    #[serde(flatten)]
    pub design: Design,
}

/// The runs of a file.
pub(super) struct Read<T> {
    pub runs: Vec<T>,
    /// Set if the file omits cases that failed: why it cannot be read on its own.
    pub omission: Option<Error>,
}

impl<T> Read<T> {
    /// The runs, unless they would gain from an omission.
    pub fn whole(self) -> Result<Vec<T>> {
        self.omission.map_or(Ok(self.runs), Err)
    }
}

/// `part` follows the `#` of the reference. `others` are the cases of the run to compare with.
pub(super) fn read(
    path: &Path,
    part: Option<&str>,
    query: &Query,
    others: Option<&Labels>,
) -> Result<Read<Results>> {
    let wanted = Wanted { header: &query.column_names(), load: &query.loads() };
    let (opened, content) = Opened::new(path, part, query, wanted, others)?;
    let mut runs = Runs::new(&opened);
    content.each_batch(opened.only, query, wanted, &mut |table| {
        runs.add(&Layout::find(table, query)?).map(drop)
    })?;
    Ok(Read { runs: runs.finish()?, omission: opened.omission })
}

/// Reads every column, and gives each run's rows with the standard names and types.
pub(super) fn read_rows(
    path: &Path,
    part: Option<&str>,
    query: &Query,
) -> Result<Read<(Experiment, Table)>> {
    let wanted = Wanted { header: &query.column_names(), ..Wanted::ALL };
    let (opened, content) = Opened::new(path, part, query, wanted, None)?;
    let mut table = Table::default();
    content.each_batch(opened.only, query, wanted, &mut |batch| {
        table.append(batch);
        Ok(())
    })?;
    let layout = Layout::find(&table, query)?;
    let mut runs = Runs::new(&opened);
    let rows = runs.add(&layout)?;
    let (runs, standard) = (runs.finish()?, standardise(&layout));
    drop(layout);
    drop(table);
    let run_table = |(results, rows): (Results, &Vec<usize>)| {
        let (mut table, notices) = (standard.take(rows), &results.observations.notices);
        number_trials(&mut table, &results.observations.case);
        if !notices.is_empty() {
            let list = serde_json::Value::from(&notices[..]).to_string();
            table.put(Column::of(column::RUN_NOTICES, [&*list]));
        }
        (results.experiment, table)
    };
    let runs = runs.into_iter().zip(rows.iter().filter(|rows| !rows.is_empty()));
    Ok(Read { runs: runs.map(run_table).collect(), omission: opened.omission })
}

struct Runs<'a> {
    path: &'a Path,
    only: Option<&'a str>,
    sheet: Option<&'a str>,
    /// The empty name stands for a file with no `run` column.
    names: Labels,
    runs: Vec<(Collector, Option<RunDesign>)>,
    /// Those that hold for every run.
    notices: Vec<String>,
}

impl<'a> Runs<'a> {
    fn new(&Opened { path, only, sheet, .. }: &Opened<'a>) -> Self {
        Self { path, only, sheet, names: Labels::default(), runs: Vec::new(), notices: Vec::new() }
    }

    /// Returns the rows that went to each run.
    fn add(&mut self, layout: &Layout<'_>) -> Result<Vec<Vec<usize>>> {
        let table = layout.table;
        self.notices.extend_from_slice(&table.notices);
        let rows_by_run = self.rows_by_run(table)?;
        self.runs.resize_with(rows_by_run.len(), || (Collector::refusing_duplicates(), None));
        let designs = table.column(column::RUN_DESIGN);
        for ((collector, design), rows) in self.runs.iter_mut().zip(&rows_by_run) {
            if rows.is_empty() {
                continue;
            }
            collector.add(layout, rows)?;
            let Some(designs) = designs else { continue };
            if let Some((row, json)) =
                rows.iter().find_map(|&row| Some((row, designs.get(row).label()?)))
            {
                let bad = |cause| table.bad_cell(row, designs, cause).help("export the run again");
                *design = Some(serde_json::from_str(&json).map_err(bad)?);
            }
        }
        Ok(rows_by_run)
    }

    fn rows_by_run(&mut self, table: &Table) -> Result<Vec<Vec<usize>>> {
        let column = if self.only.is_some() {
            Some(table.require(column::RUN)?)
        } else {
            table.column(column::RUN)
        };
        let mut rows = vec![Vec::new(); self.names.len()];
        let Some(column) = column.filter(|column| !column.is_null()) else {
            rows.resize(rows.len().max(self.names.intern("") + 1), Vec::new());
            rows[self.names.intern("")].extend((0..table.len()).filter(|_| self.only.is_none()));
            return Ok(rows);
        };
        for row in 0..table.len() {
            let blank = || {
                table.bad_cell(row, column, "the run has no name").help("fill it in on every row")
            };
            let name = column.get(row).label().ok_or_else(blank)?;
            let run = self.names.intern(&name);
            rows.resize(self.names.len(), Vec::new());
            if self.only.is_none_or(|only| only == name) {
                rows[run].push(row);
            }
        }
        Ok(rows)
    }

    fn finish(self) -> Result<Vec<Results>> {
        let file = self.path.display();
        let named =
            self.names.iter().zip(self.runs).filter(|(_, (run, _))| run.observations.trials() > 0);
        let all: Vec<_> = named
            .map(|(name, (mut run, design))| {
                run.observations.notices.extend_from_slice(&self.notices);
                results(
                    self.path,
                    self.sheet.filter(|_| name.is_empty()).unwrap_or(name),
                    run,
                    design,
                )
            })
            .collect();
        match self.only {
            _ if !all.is_empty() => Ok(all),
            Some(only) => Err(Error::unknown("run", only, self.names.iter()).at(file)),
            None => {
                Err(Error::input(format!("{file} has no rows")).help("add one row for each trial"))
            }
        }
    }
}

/// What to call a file's run. Where a tool gives all its files one name, the folder's says more.
pub(super) fn name_of(path: &Path) -> String {
    let is_fixed = ["result.json", "results.json"].iter().any(|name| path.ends_with(name));
    let folder = if path.is_dir() { Some(path) } else { path.parent().filter(|_| is_fixed) };
    folder
        .and_then(Path::file_name)
        .or(path.file_stem())
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn results(path: &Path, run: &str, collector: Collector, stated: Option<RunDesign>) -> Results {
    let observations = collector.observations;
    let with_run = |path: &Path| match run {
        "" => path.display().to_string(),
        run => format!("{}#{run}", path.display()),
    };
    let stem = name_of(path);
    let mut experiment = Experiment::new(with_run(path), if run.is_empty() { &stem } else { run });
    let known = observations.main_metric().and_then(|name| observations.metric(name));
    let whole = known.is_some_and(|known| known.known().count() == observations.trials());
    experiment.status = if whole { Status::Complete } else { Status::Incomplete };
    experiment.design.origin = Some(with_run(&path.canonicalize().unwrap_or(path.into())));
    if let Some(stated) = stated {
        (experiment.status, experiment.git, experiment.design) =
            (stated.status, stated.git, stated.design);
    }
    Results { experiment, observations }
}
