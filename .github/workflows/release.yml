name: Release

# A tag such as v0.2.0 drafts a release. Started by hand, it only builds and tests.
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # On a Mac, for codesign.
  build:
    runs-on: macos-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - name: Check that the tag is the package's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      - run: npm run release
      - uses: actions/upload-artifact@v4
        with:
          name: archives
          path: release/archives
          if-no-files-found: error

  test:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-latest }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-latest }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: actions/download-artifact@v5
        with:
          name: archives
          path: release
      - name: Unpack
        working-directory: release
        run: shasum -a 256 -c SHA256SUMS && tar -xzf "zencode-$PLATFORM.tar.gz"
        env:
          PLATFORM: ${{ matrix.platform }}
      - name: Test the parts that differ by platform, which are ripgrep and the model's runtime
        run: node scripts/install.mjs && npm run test:package -- binary -t "native parts"
        env:
          ZENCODE_BIN: release/zencode

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: archives
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes zencode-*.tar.gz SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
