# Builds and checks the packages of each platform. For a tag, it attaches them to a draft release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x86_64, runner: ubuntu-24.04 }
          - { platform: linux-aarch64, runner: ubuntu-24.04-arm }
          - { platform: macos-x86_64, runner: macos-26-intel }
          - { platform: macos-aarch64, runner: macos-26 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      RUSTUP_TOOLCHAIN: "1.100"
      # The oldest releases that the wheels' tags name. Without this, the C code targets the runner's.
      MACOSX_DEPLOYMENT_TARGET: ${{ matrix.platform == 'macos-x86_64' && '10.12' || '11.0' }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - uses: ./.github/actions/setup-maven
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check that the tag is the crate's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid | sed 's/.*[#@]//')"
      - run: packaging/build-dist
      - run: packaging/check
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.platform }}
          path: dist/*.*
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup-maven
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - name: Build the jars with every platform's binary
        run: |
          version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
          binaries=()
          for platform in {linux,macos}-{x86_64,aarch64}; do
            tar -xf "dist/ilion-$version-$platform.tar.gz" -C "$RUNNER_TEMP"
            binaries+=("$platform=$RUNNER_TEMP/ilion-$version-$platform/bin/ilion")
          done
          cat "$RUNNER_TEMP"/ilion-*/share/doc/ilion/THIRD-PARTY-NOTICES >"$RUNNER_TEMP/notices"
          rigs/build-jars --notices "$RUNNER_TEMP/notices" "$RUNNER_TEMP/maven" "${binaries[@]}"
          rigs/check-jars "$RUNNER_TEMP/maven"
          tar -czf "dist/ilion-$version-maven.tar.gz" -C "$RUNNER_TEMP/maven" ilion org
          (cd dist && shasum -a 256 -- * >"$RUNNER_TEMP/SHA256SUMS" && mv "$RUNNER_TEMP/SHA256SUMS" .)
      - uses: actions/upload-artifact@v7
        with:
          name: release
          path: dist
      - if: github.ref_type == 'tag'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file CHANGELOG.md dist/*
