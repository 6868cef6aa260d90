//! What a start tree needs installed, going by its files.

use serde_json::Value;

use crate::trial::Workspace;

/// For each language, the first file that is there decides.
const LOCKFILES: [&[(&str, &str)]; 4] = [
    &[
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("bun.lockb", "bun install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
        ("package.json", "npm install --no-package-lock"),
    ],
    &[("uv.lock", "uv sync --frozen"), ("poetry.lock", "poetry install")],
    &[("Gemfile.lock", "bundle install")],
    &[("composer.lock", "composer install")],
];

/// Each shell line, with the file that it is guessed from.
pub fn guess(tree: &Workspace) -> impl Iterator<Item = (&'static str, &'static str)> {
    let has_dependencies = || {
        let package =
            tree.read("package.json").and_then(|text| serde_json::from_str::<Value>(&text).ok());
        let lists =
            ["dependencies", "devDependencies"].map(|key| package.as_ref()?.get(key)?.as_object());
        lists.into_iter().flatten().any(|list| !list.is_empty())
    };
    let is_there = move |file: &str| match file {
        "package.json" => has_dependencies(),
        file => tree.root.join(file).is_file(),
    };
    LOCKFILES.into_iter().filter_map(move |files| {
        files.iter().find(|(file, _)| is_there(file)).map(|&(file, line)| (line, file))
    })
}
