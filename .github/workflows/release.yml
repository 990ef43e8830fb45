name: Release bundles

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  bundle:
    strategy:
      fail-fast: false
      matrix:
        # Each on its own processor, so that the stack test can run what was built.
        include:
          - { architecture: x86_64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      ARCHITECTURE: ${{ matrix.architecture }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - name: Install the build tools
        run: |
          # OpenSSL is built from source, with make and Perl.
          sudo apt-get update && sudo apt-get install -y make perl
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          pip install -r tests/stack/requirements-build.txt
      - name: Build
        run: infra/release/bundle.py "$ARCHITECTURE"
      - name: Deploy to the emulator and test
        run: tests/steps/stack --bundle="target/bundle/hookwell-$ARCHITECTURE"
      - name: Pack
        # An artifact of loose files would lose the CLI's mode.
        run: tar -czf "hookwell-$ARCHITECTURE.tar.gz" -C target/bundle "hookwell-$ARCHITECTURE"
      - uses: actions/upload-artifact@v4
        with:
          name: hookwell-${{ matrix.architecture }}
          path: hookwell-${{ matrix.architecture }}.tar.gz
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: bundle
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft a release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum hookwell-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." \
            hookwell-*.tar.gz SHA256SUMS
