//! Chooses the cases of a run.

use std::collections::HashSet;

use globset::{Glob, GlobSet};
use trialgate_datasets::{
    Clustering, Dataset, Design, Query, Results, Selection, Shard, Source, Store,
};
use trialgate_records::{Amount, Error, Outcome, Result, stable_hash};

/// The positions of the chosen cases, in dataset order, and the selection as it is to be stored.
pub(super) fn select(
    dataset: &Dataset,
    asked: &Selection,
    store: &Store,
) -> Result<(Vec<usize>, Selection)> {
    let mut selection = Selection {
        sample_seed: asked.sample.as_ref().map(|_| asked.sample_seed.unwrap_or(0)),
        informed_by: Vec::new(),
        ..asked.clone()
    };
    let mut cases: Vec<_> = (0..dataset.size()).collect();
    let mut keep = |what: String, is_kept: &dyn Fn(usize) -> bool| {
        cases.retain(|&case| is_kept(case));
        let none = || {
            Error::usage(format!("no case of `{}` {what}", dataset.reference().name))
                .help("widen the selection")
        };
        if cases.is_empty() { Err(none()) } else { Ok(()) }
    };
    if let Some(split) = asked.split {
        keep(format!("is in the {split} split"), &|case| dataset.split(case) == split)?;
    }
    let by_outcome = [
        (&mut selection.failing, "failed", [Outcome::Fail, Outcome::TaskError]),
        (&mut selection.errors_from, "had an error", [Outcome::TaskError, Outcome::Infra]),
    ];
    for (reference, what, outcomes) in by_outcome {
        let Some(reference) = reference else { continue };
        let Results { experiment, observations: run } = earlier_run(reference, store)?;
        let mut is_chosen = vec![false; run.ids.len()];
        let scores =
            run.main_metric().and_then(|name| run.metric(name)).filter(|series| series.is_binary());
        for (trial, (&case, &outcome)) in run.case.iter().zip(&run.outcomes).enumerate() {
            let is_zero = outcome == Outcome::Ungraded
                && scores.and_then(|scores| scores.get(trial)) == Some(0.0);
            is_chosen[case as usize] |=
                outcomes.contains(&if is_zero { Outcome::Fail } else { outcome });
        }
        keep(format!("{what} in `{reference}`"), &|case| {
            run.ids.find(dataset.id(case)).is_some_and(|case| is_chosen[case])
        })?;
        *reference = experiment.identity().into();
        let Design { replay_lineage, selection: earlier, .. } = experiment.design;
        selection
            .informed_by
            .extend(replay_lineage.into_iter().chain(earlier.failed_in().cloned()));
    }
    if !asked.cases.is_empty() {
        let patterns = globs(&asked.cases)?;
        keep(format!("has an id that matches `{}`", asked.cases.join(",")), &|case| {
            patterns.is_match(dataset.id(case))
        })?;
    }
    let is_guarded = |case: &usize| dataset.is_guarded(*case);
    let keep_first = |count: usize, cases: &mut Vec<usize>| {
        let rest = cases.split_off(count.min(cases.len()));
        cases.extend(rest.into_iter().filter(is_guarded));
    };
    if let Some((size, seed)) = asked.sample.as_ref().zip(selection.sample_seed) {
        let (count, seed) = (sample_size(size, cases.len())?, seed.to_string());
        cases.sort_by_cached_key(|&case| stable_hash(&["sample", &seed, dataset.id(case)]));
        keep_first(count, &mut cases);
        cases.sort_unstable();
    }
    if let Some(pick) = &asked.pick {
        let picked: HashSet<_> = pick.cases.iter().map(String::as_str).collect();
        cases.retain(|case| is_guarded(case) || picked.contains(dataset.id(*case)));
    }
    match asked.first_n {
        Some(0) => {
            return Err(Error::usage("`--first-n 0` leaves no case").help("ask for at least one"));
        }
        Some(count) => keep_first(count, &mut cases),
        None => {}
    }
    Ok((cases, selection))
}

/// Makes the runs that `selection` names mean the same later, and from any folder.
pub(super) fn pin_runs(selection: &mut Selection, store: &Store) -> Result<()> {
    for reference in [&mut selection.failing, &mut selection.errors_from].into_iter().flatten() {
        match Source::find(reference, store)? {
            Source::Stored(found) if found.len() == 1 => reference.clone_from(&found[0].id),
            Source::File { path, .. } if path.is_file() => {
                let here = std::env::current_dir().unwrap_or_default();
                *reference = here.join(&reference).to_string_lossy().into();
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether the case with this id belongs to `shard`.
pub(super) fn is_in(shard: Shard, id: &str) -> bool {
    stable_hash(&["shard", id]) % u64::from(shard.count) + 1 == u64::from(shard.index)
}

fn earlier_run(reference: &str, store: &Store) -> Result<Results> {
    let query = Query { clustering: Clustering::Off, ..Query::default() };
    Source::find(reference, store)?.read_one(store, &query)
}

/// Only `*` and `?` are special, since ids such as `test_x[1]` are common.
fn globs(patterns: &[String]) -> Result<GlobSet> {
    let escape = |letter: char| {
        if "*?".contains(letter) {
            letter.into()
        } else {
            globset::escape(&letter.to_string()).replace('\\', "\\\\")
        }
    };
    let parts =
        patterns.iter().flat_map(|list| list.split(',').map(str::trim).chain([list.as_str()]));
    let globs = parts
        .map(|part| Glob::new(&part.chars().map(escape).collect::<String>().replace("**", "*")));
    globs
        .collect::<Result<Vec<_>, _>>()
        .and_then(GlobSet::new)
        .map_err(|cause| Error::usage(cause).help("use `*` and `?` in `--case`"))
}

fn sample_size(text: &str, cases: usize) -> Result<usize> {
    let of_share = text
        .parse()
        .ok()
        .map(|amount: Amount| amount.value)
        .filter(|share| *share > 0.0 && *share <= 1.0)
        .map(|share| ((share * cases as f64).round() as usize).max(1));
    text.parse().ok().filter(|&count| count > 0).or(of_share).ok_or_else(|| {
        Error::usage(format!("`--sample {text}` is not a size"))
            .help("give a count such as `50`, or a share such as `0.1` or `10%`")
    })
}
