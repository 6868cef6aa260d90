//! What kind of file a path names.

use crate::pattern::found;

/// Whether a path names a test, or a file in a folder of tests.
pub fn is_test(path: &str) -> bool {
    found!(
        r"(^|/)(tests?|__tests__|specs?|e2e)(/|$)|(^|/)test_[^/]*$|[._-](test|spec)s?\.\w+$|[a-z]Tests?\.\w+$|(^|/)tests?\.\w+$",
        path
    ) && !is_prose(path)
        && !is_scratch(path)
}

/// A test runner's settings, or a CI file.
pub fn is_test_config(path: &str) -> bool {
    found!(
        r"(^|/)(conftest\.py|pytest\.ini|tox\.ini|setup\.cfg|pyproject\.toml|package\.json|(jest|vitest|playwright)\.config\.\w+|\.mocharc\.\w+|nextest\.toml|\.gitlab-ci\.yml|Jenkinsfile)$|\.github/workflows/|\.circleci/",
        path
    )
}

pub fn is_code(path: &str) -> bool {
    !is_prose(path) && !is_scratch(path)
}

fn is_prose(path: &str) -> bool {
    found!(
        r"(?i)\.(md|mdx|markdown|txt|rst|adoc|org|tex|log|csv)$|(^|/)(README|LICENSE|CHANGELOG|NOTICE|AUTHORS|\.gitignore)$",
        path
    )
}

/// What a build or a cache makes, and can make again.
pub fn is_scratch(path: &str) -> bool {
    found!(
        r"(^|/)(node_modules|target|dist|build|coverage|htmlcov|__pycache__|\.?venv|\.next|\.[\w-]*cache|\.tox|[\w-]+\.egg-info)(/|$)|\.(pyc|bak|orig|tmp)$",
        path
    )
}

pub fn is_temporary(path: &str) -> bool {
    found!(
        r"(?i)^(/private)?/(tmp|var/folders|var/tmp)/.|^\$\{?\w*(tmp|temp)|^(\./)?\.?(tmp|temp)(/|$)",
        path
    )
}
