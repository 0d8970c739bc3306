# Builds the packages for every platform, installs each where it belongs, and drafts a release for a
# tag. Nothing is published: a person publishes the draft, and the npm tarballs are among its files.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy: &platforms
      fail-fast: false
      matrix:
        include:
          # The runner's glibc is the oldest that the binaries accept.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu, npm: linux-x64 }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu, npm: linux-arm64 }
          - { runner: macos-15-intel, target: x86_64-apple-darwin, npm: darwin-x64 }
          - { runner: macos-15, target: aarch64-apple-darwin, npm: darwin-arm64 }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, npm: win32-x64 }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc, npm: win32-arm64 }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the Rust version that Cargo.toml names
        run: |
          toolchain=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' Cargo.toml)
          rustup toolchain install "$toolchain" --profile minimal --target "$TARGET"
          rustup default "$toolchain"
      - name: Link the C runtime in, since Windows does not ship it
        if: runner.os == 'Windows'
        run: echo "RUSTFLAGS=-C target-feature=+crt-static" >>"$GITHUB_ENV"
      - run: cargo build --release --locked --target "$TARGET" -p rebase-mcp -p rebase-mcpd
      - uses: actions/upload-artifact@v5
        with:
          name: binaries-${{ matrix.target }}
          if-no-files-found: error
          path: |
            target/${{ matrix.target }}/release/rebase-mcp${{ runner.os == 'Windows' && '.exe' || '' }}
            target/${{ matrix.target }}/release/rebase-mcpd${{ runner.os == 'Windows' && '.exe' || '' }}

  pack:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          path: built
      - run: |
          for binaries in built/binaries-*; do
            options=(--binaries "$binaries" --target "${binaries#built/binaries-}" --out packages)
            packaging/pack-archive "${options[@]}"
            packaging/pack-npm "${options[@]}"
          done
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test -f "packages/rebase-mcpd-${GITHUB_REF_NAME#v}.tgz"
      - uses: actions/upload-artifact@v5
        with:
          name: packages
          path: packages

  install:
    needs: pack
    strategy: *platforms
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/setup-node@v6
        with:
          node-version: 24
      - uses: actions/download-artifact@v6
        with:
          name: packages
          path: packages
      - name: Install the npm tarballs and call a tool through the shim
        env:
          PLATFORM: ${{ matrix.npm }}
        run: |
          npm init --yes
          npm install ./packages/rebase-mcpd-[0-9]*.tgz ./packages/rebase-mcpd-"$PLATFORM"-*.tgz
          npx --no -- rebase-mcpd init --agent claude
          npx --yes @modelcontextprotocol/inspector@2 --cli --config .mcp.json --server rebase \
            --method tools/call --tool-name rebase_project_list
          npx --no -- rebase-mcpd stop

  draft:
    if: github.ref_type == 'tag'
    needs: install
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          name: packages
          path: packages
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
