//! Prompts that were cached, and paid for again.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Found, Hit, Remedy};
use crate::scope::Member;

/// What cache breaks cost.
#[derive(Clone, Debug, Serialize)]
pub struct CacheCost {
    /// US dollars above the price of reading the cache.
    pub usd: f64,
    /// Its share of what the sessions are known to have cost.
    pub share: f64,
    /// The causes, dearest first.
    pub causes: Vec<Cause>,
}

/// The cache breaks of one cause.
#[derive(Clone, Debug, Serialize)]
pub struct Cause {
    /// `compaction`, `model-switch`, `idle` or `other`.
    pub cause: String,
    /// How many.
    pub breaks: usize,
    /// What they cost.
    pub usd: f64,
    /// What avoids them.
    pub fix: &'static str,
}

pub(super) fn find<'a>(members: &'a [Member]) -> Option<Found<'a>> {
    let (mut by_cause, mut hits, mut spend) =
        (BTreeMap::<&str, (usize, f64)>::new(), Vec::new(), 0.0);
    for member in members {
        let stats = &member.session.stats;
        let (mut last, mut extra) = (None, 0.0);
        for (broken, usd) in stats.cache_breaks.iter().filter_map(|it| Some((it, it.extra_usd?))) {
            let sum = by_cause.entry(&broken.cause).or_default();
            (*sum, last, extra) = ((sum.0 + 1, sum.1 + usd), Some(broken), extra + usd);
        }
        // Where the whole cost is unknown, the breaks are the least that it was.
        spend += stats.usage.cost_usd.unwrap_or(0.0).max(extra);
        hits.extend(last.map(|it| Hit { member, at: it.at, command: None, evidence: "" }));
    }
    let cause = |(cause, (breaks, usd)): (&str, _)| Cause {
        fix: fix(cause),
        cause: cause.into(),
        breaks,
        usd,
    };
    let mut causes: Vec<_> = by_cause.into_iter().map(cause).collect();
    causes.sort_by(|a, b| b.usd.total_cmp(&a.usd));
    let usd: f64 = causes.iter().map(|cause| cause.usd).sum();
    (usd >= 1.0 && hits.len() >= 2).then(|| Found {
        id: "cache".into(),
        title: "Cached prompts are paid for again".into(),
        weight: match usd / spend {
            0.5.. => 100,
            0.15.. => 70,
            0.02.. => 40,
            _ => 15,
        },
        remedy: Remedy::Advice(causes[0].fix.into()),
        hits,
        broken_setup: false,
        cache: Some(CacheCost { usd, share: usd / spend, causes }),
    })
}

fn fix(cause: &str) -> &'static str {
    match cause {
        "compaction" => "Keep sessions shorter and tool output smaller.",
        "model-switch" => "Keep to one model in a session.",
        "idle" => "Avoid waits beyond the cache's lifetime, or use the 1-hour cache.",
        _ => {
            "Record a session with `trialgate proxy`, and see what changed with `trialgate diff-calls`."
        }
    }
}
