//! Which of our own variables a sandbox's programs see.

use std::collections::BTreeMap;
use std::env;

/// What finds programs, toolchains and certificates, and sets the locale. None is a credential.
const PASSED: &str = "LANG LANGUAGE LC_ALL LC_CTYPE TZ USER LOGNAME SHELL \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE \
    LD_LIBRARY_PATH PKG_CONFIG_PATH CC CXX SDKROOT DEVELOPER_DIR \
    RUSTUP_TOOLCHAIN GOROOT JAVA_HOME DOTNET_ROOT VIRTUAL_ENV CONDA_PREFIX \
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT PROGRAMFILES PROGRAMDATA";

/// Proxies and package mirrors, which are passed unless their URL holds a login.
pub(crate) const ROUTES: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY \
    http_proxy https_proxy all_proxy no_proxy PIP_INDEX_URL UV_DEFAULT_INDEX NPM_CONFIG_REGISTRY GOPROXY";

/// Toolchain managers, which would look for their toolchains in the sandbox's empty home.
const TOOLCHAINS: [(&str, &str); 7] = [
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("GOMODCACHE", "go/pkg/mod"),
];

/// Those of the space-separated `names` that are set here.
pub(crate) fn ours(names: &str) -> impl Iterator<Item = (String, String)> {
    names.split_whitespace().filter_map(|name| Some((name.into(), env::var(name).ok()?)))
}

pub(crate) fn allowed() -> BTreeMap<String, String> {
    let toolchains = TOOLCHAINS.into_iter().filter_map(|(name, usual)| {
        let usual = || {
            let folder = env::home_dir()?.join(usual);
            folder.is_dir().then(|| folder.display().to_string())
        };
        Some((name.into(), env::var(name).ok().or_else(usual)?))
    });
    let routes = ours(ROUTES).filter(|(_, url)| !url.contains('@'));
    ours(PASSED).chain(routes).chain(toolchains).collect()
}
