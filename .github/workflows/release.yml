# A tag such as v0.1.0 makes a draft release, with a binary for each platform.
name: Release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # An old image, so that the binary needs no new glibc.
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo install --path . --locked --target "$TARGET" --root dist
      - name: Check the binary
        run: |
          test "$(dist/bin/trialgate --version)" = "trialgate ${GITHUB_REF_NAME#v}"
          ci/smoke.sh dist/bin/trialgate
      - name: Pack it
        run: |
          cp README.md CHANGELOG.md LICENSE-MIT LICENSE-APACHE dist/bin
          mv dist/bin "trialgate-$TARGET"
          tar czf "trialgate-$TARGET.tar.gz" "trialgate-$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes -- *.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
