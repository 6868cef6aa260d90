#!/bin/sh
# Installs the committed source in the two ways that a stranger would, outside the checkout, and
# checks each binary. Arguments, such as --debug, go to `cargo install`.
set -eu
repository=$(cd "$(dirname "$0")/.." && pwd)
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$repository/target}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cargo install --locked --git "file://$repository" --root from-git "$@" trialgate
"$repository/ci/smoke.sh" from-git/bin/trialgate

cargo package --manifest-path "$repository/Cargo.toml" --target-dir built --locked --no-verify \
    --workspace --exclude trialgate-calibration
# The packed crates stand in for those that a registry would serve.
echo '[patch.crates-io]' >patch.toml
for crate in built/package/*.crate; do
    name=$(basename "${crate%-*}")
    mkdir "$name"
    tar xzf "$crate" -C "$name" --strip-components 1
    [ "$name" = trialgate ] || echo "$name = { path = \"$work/$name\" }" >>patch.toml
done
cargo update --workspace --manifest-path trialgate/Cargo.toml --config patch.toml
cargo install --locked --path trialgate --config patch.toml --root from-crates "$@"
"$repository/ci/smoke.sh" from-crates/bin/trialgate
