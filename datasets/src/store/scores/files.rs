//! The two Parquet files of scores, each oldest first.
//!
//! A write rewrites only the small recent file, whose scores replace settled ones of the same id.
//! When that is full it is merged into the settled file, and then emptied. Readers open them in
//! the opposite order, so they need no lock, and a crash between the two steps loses nothing.

use std::collections::HashSet;
use std::path::PathBuf;

use trialgate_records::Result;

use super::{ScoreSource, Target, TypedScore, rows};
use crate::Store;
use crate::table::parquet::ParquetFile;
use crate::table::{Cell, Table, Writer};

const MOST_RECENT: usize = 1_000;

/// Which scores to find. An empty filter finds all.
#[derive(Clone, Debug, Default)]
pub struct ScoreFilter {
    /// Only the one with this id.
    pub id: Option<String>,
    /// Only those about this.
    pub target: Option<Target>,
    /// Only those of this name.
    pub name: Option<String>,
    /// Only those from this source.
    pub source: Option<ScoreSource>,
    /// Only those of this session.
    pub session: Option<String>,
    /// Only those made at this time, in epoch milliseconds, or later.
    pub since: Option<i64>,
}

impl ScoreFilter {
    /// The columns that must hold a given text.
    fn texts(&self) -> Vec<(&'static str, String)> {
        let wanted = [
            (rows::ID, self.id.clone()),
            (rows::TARGET, self.target.as_ref().map(ToString::to_string)),
            (rows::NAME, self.name.clone()),
            (rows::SOURCE, self.source.map(|source| source.to_string())),
            (rows::SESSION, self.session.clone()),
        ];
        wanted.into_iter().filter_map(|(column, text)| Some((column, text?))).collect()
    }

    /// The rows of `table` that match.
    fn rows(&self, table: &Table) -> Result<Vec<usize>> {
        let mut found: Vec<_> = (0..table.len()).collect();
        for (name, text) in self.texts() {
            let column = table.require(name)?;
            found.retain(|&row| column.get(row) == Cell::Text(&text));
        }
        if let Some(since) = self.since.map(|since| since as f64) {
            let created = table.require(rows::CREATED)?;
            found.retain(|&row| created.get(row).as_f64() >= Some(since));
        }
        Ok(found)
    }
}

impl Store {
    /// Up to `limit` of the scores that `filter` finds, newest first.
    ///
    /// # Errors
    ///
    /// If a file is damaged, or of a newer format.
    pub fn scores(&self, filter: &ScoreFilter, limit: usize) -> Result<Vec<TypedScore>> {
        let recent = self.recent_scores()?;
        let newest = filter.rows(&recent)?.into_iter().rev().take(limit);
        let mut found: Vec<_> = newest.map(rows::reader(&recent)).collect::<Result<_>>()?;
        let Some(settled) = self.open_scores("settled")? else { return Ok(found) };
        let (replaced, texts) = (ids(&recent)?, filter.texts());
        let is_tested = |key: &str| key == rows::CREATED || texts.iter().any(|it| it.0 == key);
        for at in (0..settled.batches()).rev() {
            if found.len() == limit {
                break;
            }
            let matching = filter.rows(&settled.batch(at, &is_tested)?)?;
            if !matching.is_empty() {
                let table = settled.batch(at, &|_| true)?;
                let standing = standing(&table, matching, &replaced)?;
                let newest = standing.into_iter().rev().take(limit - found.len());
                found.extend(newest.map(rows::reader(&table)).collect::<Result<Vec<_>>>()?);
            }
        }
        Ok(found)
    }

    /// Writes `scores`, each in place of any with its id. The caller holds the lock.
    pub(super) fn write_scores(&self, scores: &[TypedScore]) -> Result<()> {
        let mut added = HashSet::new();
        let latest: Vec<_> =
            scores.iter().rev().filter(|score| added.insert(score.id.clone())).collect();
        let recent = self.recent_scores()?;
        let mut recent = recent.take(&standing(&recent, 0..recent.len(), &added)?);
        latest.into_iter().rev().for_each(|score| rows::push(&mut recent, score));
        if recent.len() > MOST_RECENT {
            self.settle(&recent)?;
            recent.clear();
        }
        Writer::save(&self.scores_file("recent"), rows::schema(), &recent)
    }

    fn settle(&self, recent: &Table) -> Result<()> {
        let mut writer = Writer::create(&self.scores_file("settled"), rows::schema())?;
        // Small batches are joined, or every merge would add a row group.
        let mut batch = rows::empty_table();
        let mut add = |part: &Table| {
            if batch.is_full() {
                writer.write(&batch)?;
                batch.clear();
            }
            batch.append(part);
            Result::<()>::Ok(())
        };
        if let Some(settled) = self.open_scores("settled")? {
            let replaced = ids(recent)?;
            for at in 0..settled.batches() {
                let table = settled.batch(at, &|_| true)?;
                add(&table.take(&standing(&table, 0..table.len(), &replaced)?))?;
            }
        }
        let all: Vec<_> = (0..recent.len()).collect();
        all.chunks(MOST_RECENT).try_for_each(|rows| add(&recent.take(rows)))?;
        writer.write(&batch)?;
        writer.finish()
    }

    fn recent_scores(&self) -> Result<Table> {
        let file = self.open_scores("recent")?;
        file.map_or(Ok(rows::empty_table()), |file| file.batch(0, &|_| true))
    }

    fn open_scores(&self, part: &str) -> Result<Option<ParquetFile>> {
        let path = self.scores_file(part);
        path.exists().then(|| ParquetFile::open(&path)).transpose()
    }

    fn scores_file(&self, part: &str) -> PathBuf {
        self.scores_folder().join(format!("{part}.parquet"))
    }
}

fn ids(table: &Table) -> Result<HashSet<String>> {
    let ids = table.require(rows::ID)?;
    Ok((0..table.len()).filter_map(|row| ids.get(row).text().map(String::from)).collect())
}

/// Those of `rows` whose scores have not been replaced.
fn standing(
    table: &Table,
    rows: impl IntoIterator<Item = usize>,
    replaced: &HashSet<String>,
) -> Result<Vec<usize>> {
    let ids = table.require(rows::ID)?;
    let stands = |&row: &usize| ids.get(row).text().is_none_or(|id| !replaced.contains(&*id));
    Ok(rows.into_iter().filter(stands).collect())
}
