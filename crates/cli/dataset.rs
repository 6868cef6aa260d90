//! `trialgate dataset`.

use std::path::PathBuf;

use trialgate::Result;
use trialgate::datasets::{CaseColumns, Dataset, NewCase};
use trialgate::records::{CaseKind, Split};
use trialgate::report::{DatasetListView, DatasetView, ExportView, SavedDatasetView};
use trialgate::run::Document;

use crate::analysis::current_folder;
use crate::context::{Context, Exit};

const CASES_SHOWN: usize = 10;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Store a table of cases as the latest version of a dataset
    Import {
        /// CSV, TSV, JSON, JSONL, Parquet or xlsx; `-` for stdin
        file: PathBuf,
        /// The dataset's name [default: the file's]
        #[arg(long)]
        name: Option<String>,
        /// The input's column; several make it an object [default: input, question or prompt]
        #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
        input: Vec<String>,
        /// The expected answer's column [default: expected, answer or target]
        #[arg(long, value_name = "COLUMN")]
        expected: Option<String>,
        /// The id's column [default: id; else a hash of the input]
        #[arg(long, visible_alias = "case-column", value_name = "COLUMN")]
        id: Option<String>,
        /// What to remember about this version
        #[arg(long)]
        note: Option<String>,
    },
    /// Add cases to a dataset, creating it if need be; a stored id is replaced
    Add {
        /// The dataset
        name: String,
        /// A case or a list of cases, as in '{"input": "2+2", "expected": "4"}', or a TOML or JSON file
        #[arg(long = "case", value_name = "SPEC", required = true, num_args = 1..)]
        cases: Vec<String>,
        /// The split of cases that name none: train, dev or test
        #[arg(long)]
        split: Option<Split>,
        /// The kind of cases that name none: bad, guard or control
        #[arg(long)]
        kind: Option<CaseKind>,
        /// What to remember about this version
        #[arg(long)]
        note: Option<String>,
    },
    /// List the stored datasets
    List,
    /// Show a dataset's cases and versions
    Show {
        /// NAME, NAME@VERSION or a file
        dataset: String,
        /// How many cases to show [default: 10; with --json, all]
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<usize>,
    },
    /// Write a dataset's cases to a file that imports back the same
    Export {
        /// NAME, NAME@VERSION or a file
        dataset: String,
        /// A .parquet, .csv, .tsv, .jsonl or .json file
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Exit> {
        let store = &context.store;
        match self {
            Self::Import { file, name, input, expected, id, note } => {
                let imported =
                    Dataset::import(&file, name.as_deref(), &CaseColumns { input, expected, id })?;
                let mut view = SavedDatasetView::new(&imported.dataset);
                view.unchanged = !store.save_dataset(&imported.dataset, note.as_deref())?;
                view.columns = Some(imported.columns);
                context.show(&view)
            }
            Self::Add { name, cases, split, kind, note } => {
                let mut added = Vec::new();
                for spec in &cases {
                    for case in Document::load(spec, "--case", &current_folder()?)?.items() {
                        let case: NewCase = case.parse()?;
                        added.push(NewCase {
                            split: case.split.or(split),
                            kind: case.kind.or(kind),
                            ..case
                        });
                    }
                }
                let (dataset, replaced) = store.add_cases(&name, added, note.as_deref())?;
                let mut view = SavedDatasetView::new(&dataset);
                view.replaced = replaced;
                context.show(&view)
            }
            Self::List => context.show(&DatasetListView { datasets: store.datasets()? }),
            Self::Show { dataset, limit } => {
                let dataset = store.find_dataset(&dataset)?.dataset;
                let shown = limit.unwrap_or(if context.json { usize::MAX } else { CASES_SHOWN });
                context.show(&DatasetView::new(
                    &dataset,
                    store.history(&dataset.reference().name)?,
                    shown,
                ))
            }
            Self::Export { dataset, output } => {
                let dataset = store.find_dataset(&dataset)?.dataset;
                dataset.export(&output)?;
                context.show(&ExportView { path: output, rows: dataset.size() })
            }
        }
    }
}
