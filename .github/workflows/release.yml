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
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # On Linux it builds against an old glibc, so the archive takes its program from the wheel.
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: auto
          args: --release --locked --out dist
      - name: Try the wheel
        run: |
          python -m pip install --no-index --find-links dist dsh-session
          dsh-session validate --strict testdata/healthy
      - name: Pack the program
        env:
          NAME: dsh-session-${{ matrix.target }}
          ENDING: ${{ runner.os == 'Windows' && 'zip' || 'tar.gz' }}
          PACKER: ${{ runner.os == 'Windows' && 'zipfile' || 'tarfile' }}
        run: |
          python -m zipfile --extract dist/*.whl wheel
          mkdir "$NAME"
          cp -R wheel/*.data/scripts/* LICENSE README*.md man "$NAME"
          chmod +x "$NAME"/dsh-session*
          python -m "$PACKER" --create "dist/$NAME.$ENDING" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Draft a release, for a maintainer to publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum dsh* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes dsh* SHA256SUMS
