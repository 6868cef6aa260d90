//! The output cap.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use trialgate::toolevals::{CapMode, OutputCap};

fn cap(mode: CapMode, max_bytes: usize, output: &str) -> String {
    OutputCap { mode, max_bytes }.apply(output).map_or(output.into(), |(kept, _)| kept)
}

fn text(random: &mut ChaCha8Rng, longest: usize) -> String {
    let letters = ['a', ' ', '"', '\\', '\n', '\u{1}', 'é', '…', '🦀', '}', ':'];
    let length = random.random_range(0..=longest);
    (0..length).map(|_| letters[random.random_range(0..letters.len())]).collect()
}

fn document(random: &mut ChaCha8Rng, depth: usize) -> Value {
    let size = random.random_range(0..8);
    match random.random_range(0..if depth == 0 { 4 } else { 9 }) {
        0 => Value::Null,
        1 => random.random::<f64>().into(),
        2 => text(random, 4).into(),
        3 => text(random, 200).into(),
        4 | 5 => (0..size * 2).map(|_| document(random, depth - 1)).collect(),
        _ => (0..size).map(|_| (text(random, 5), document(random, depth - 1))).collect(),
    }
}

/// Whether `kept` has every key of `whole`, and only starts of its texts and lists.
fn is_cut_of(kept: &Value, whole: &Value) -> bool {
    match (kept, whole) {
        _ if kept == whole => true,
        (Value::Object(kept), Value::Object(whole)) => {
            kept.keys().eq(whole.keys()) && kept.iter().all(|(key, it)| is_cut_of(it, &whole[key]))
        }
        (Value::String(kept), Value::String(whole)) => kept
            .strip_suffix(&format!("…[{} chars]", whole.chars().count()))
            .is_some_and(|start| whole.starts_with(start)),
        (Value::Array(kept), Value::Array(whole)) => {
            let note = format!("…{} more items", whole.len() + 1 - kept.len());
            let items = kept.strip_suffix(&[note.into()]).unwrap_or(kept);
            (items.len() < kept.len() || kept.len() == whole.len())
                && items.iter().zip(whole).all(|(kept, whole)| is_cut_of(kept, whole))
        }
        _ => false,
    }
}

#[test]
fn capped_json_is_valid_fits_and_keeps_every_key_for_any_input() {
    let (mut random, mut cut, mut last_resorts) = (ChaCha8Rng::seed_from_u64(7), 0, 0);
    for _ in 0..1500 {
        let (whole, limit) = (document(&mut random, 3), random.random_range(128..900));
        let output = if random.random() { format!("{whole:#}") } else { whole.to_string() };
        let kept = cap(CapMode::Structure, limit, &output);
        assert!(kept.len() <= limit, "{} of {limit} bytes: {kept}", kept.len());
        assert!(output.len() > limit || kept == output);
        let parsed: Value = serde_json::from_str(&kept).unwrap();
        if parsed["_truncated"] == true {
            assert_eq!(parsed["original_bytes"], output.len());
            last_resorts += 1;
        } else {
            assert!(is_cut_of(&parsed, &whole), "{kept} from {whole}");
            cut += usize::from(parsed != whole);
        }
    }
    assert!(cut > 300 && last_resorts > 10, "{cut} cut, {last_resorts} last resorts");
}

#[test]
fn json_too_deep_or_odd_to_parse_is_still_valid() {
    let deep = "[".repeat(50_000) + &"]".repeat(50_000);
    for output in [deep, format!("[1e999,\"\\ud800{}\"]", "a".repeat(500)), "9".repeat(500)] {
        let kept: Value = serde_json::from_str(&cap(CapMode::Structure, 128, &output)).unwrap();
        assert_eq!(kept["original_bytes"], output.len());
    }
}

#[test]
fn large_fields_share_the_room_and_small_ones_stay_whole() {
    let output = json!({ "a": "x".repeat(5000), "id": "kept whole", "b": "y".repeat(900) });
    let kept = cap(CapMode::Structure, 400, &output.to_string());
    let (a, b) = (kept.matches('x').count(), kept.matches('y').count());
    assert!(kept.contains("kept whole") && a.abs_diff(b) <= 1 && kept.len() == 400, "{kept}");
}

#[test]
fn text_keeps_whole_lines_from_both_ends() {
    let output: String = (1000..2000).map(|number| format!("{number}\n")).collect();
    let kept = cap(CapMode::Structure, 1040, &output);
    let (head, rest) = kept.split_once("[… omitted 800 of 1000 lines …]\n").expect(&kept);
    assert!(output.starts_with(head) && output.ends_with(rest));
    assert_eq!((head.lines().count(), rest.lines().count()), (120, 80));

    let mut random = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..500 {
        let output =
            format!("x{}", text(&mut random, 600)).replacen('\n', "", random.random_range(0..60));
        let limit = random.random_range(128..400);
        assert!(cap(CapMode::Structure, limit, &output).len() <= limit);
    }
}

#[test]
fn a_prefix_breaks_json_and_says_so_and_none_cuts_nothing() {
    let output = json!({ "a": { "x:": 1 }, "b": "é".repeat(200), "c": 3 }).to_string();
    let (kept, cut) = OutputCap { mode: CapMode::Prefix, max_bytes: 128 }.apply(&output).unwrap();
    let (start, note) = kept.split_once('\n').unwrap();
    assert!(output.starts_with(start) && start.len() == 127);
    assert_eq!(note, format!("[truncated {} bytes]", output.len() - 127));
    assert_eq!((cut.was_json, cut.valid_json, cut.keys_delivered), (true, false, 2));
    assert_eq!(cap(CapMode::None, 128, &output), output);
}
