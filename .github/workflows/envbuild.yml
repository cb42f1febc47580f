# Written by `envbuild ci github`, which replaces it unless it was edited.
# envbuild-checksum-2558b2f9784a
name: Publish the toolchains

on:
  push:
    branches: ["main", "master"]
  pull_request:
  workflow_dispatch:

permissions: {}

# Two runs at once could leave a stack's tag on the older image.
concurrency: ${{ github.workflow_ref }}

jobs:
  check:
    name: Check ${{ matrix.stack }}
    # A fork's code must not reach a runner of your own.
    if: >-
      github.event_name == 'pull_request' &&
      github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ${{ fromJSON(vars.ENVBUILD_RUNNER || '["ubuntu-24.04"]') }}
    timeout-minutes: 180
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        stack:
          - "cuda11.6-gcc9"
          - "cuda11.8-gcc11"
          - "cuda12.1-gcc11"
          - "cuda12.4-gcc11"
          - "cuda12.8-gcc11"
          - "cuda13.2-gcc13"
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - name: Free the runner's disk
        if: runner.environment == 'github-hosted'
        run: |
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/share/swift \
            /usr/local/.ghcup /opt/ghc /opt/hostedtoolcache/CodeQL
          docker image prune --all --force
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
          submodules: recursive
      # setup-python has builds for Ubuntu alone, so it serves only a runner with no Python to use.
      - name: Find Python 3.10 or later
        id: python
        run: |
          for python in python3 python3.{15..10}; do
            if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
              echo "program=$python" >>"$GITHUB_OUTPUT"
              break
            fi
          done
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        if: steps.python.outputs.program == ''
        with:
          python-version: "3.12"
      - name: Install envbuild
        env:
          PYTHON: ${{ steps.python.outputs.program || 'python' }}
        run: |
          "$PYTHON" -m venv "$RUNNER_TEMP/envbuild"
          "$RUNNER_TEMP/envbuild/bin/pip" install .
      - name: Build and test
        run: |
          registry="ghcr.io/${GITHUB_REPOSITORY,,}"
          "$RUNNER_TEMP/envbuild/bin/envbuild" publish --registry "$registry" --only "$STACK" \
            --no-push \
            --engine-arg="--cache-from=type=registry,ref=$registry:$STACK" \
            --engine-arg=--cache-to=type=inline \
            --out "$RUNNER_TEMP/published"

  publish:
    name: Publish ${{ matrix.stack }}
    if: github.event_name != 'pull_request'
    runs-on: ${{ fromJSON(vars.ENVBUILD_RUNNER || '["ubuntu-24.04"]') }}
    timeout-minutes: 180
    permissions:
      contents: read
      packages: write
    strategy:
      fail-fast: false
      matrix:
        stack:
          - "cuda11.6-gcc9"
          - "cuda11.8-gcc11"
          - "cuda12.1-gcc11"
          - "cuda12.4-gcc11"
          - "cuda12.8-gcc11"
          - "cuda13.2-gcc13"
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - name: Free the runner's disk
        if: runner.environment == 'github-hosted'
        run: |
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/share/swift \
            /usr/local/.ghcup /opt/ghc /opt/hostedtoolcache/CodeQL
          docker image prune --all --force
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
          submodules: recursive
      # setup-python has builds for Ubuntu alone, so it serves only a runner with no Python to use.
      - name: Find Python 3.10 or later
        id: python
        run: |
          for python in python3 python3.{15..10}; do
            if "$python" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
              echo "program=$python" >>"$GITHUB_OUTPUT"
              break
            fi
          done
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        if: steps.python.outputs.program == ''
        with:
          python-version: "3.12"
      - name: Install envbuild
        env:
          PYTHON: ${{ steps.python.outputs.program || 'python' }}
        run: |
          "$PYTHON" -m venv "$RUNNER_TEMP/envbuild"
          "$RUNNER_TEMP/envbuild/bin/pip" install .
      - uses: docker/login-action@5e57cd118135c172c3672efd75eb46360885c0ef # v3.6.0
        with:
          registry: "ghcr.io"
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build, test and push
        run: |
          # publish sets org.opencontainers.image.source, which gives this workflow the package.
          registry="ghcr.io/${GITHUB_REPOSITORY,,}"
          "$RUNNER_TEMP/envbuild/bin/envbuild" publish --registry "$registry" --only "$STACK" \
            --engine-arg="--cache-from=type=registry,ref=$registry:$STACK" \
            --engine-arg=--cache-to=type=inline \
            --out "$RUNNER_TEMP/published"
      - name: Keep the digest and the SBOM
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: ${{ matrix.stack }}
          path: ${{ runner.temp }}/published
          overwrite: true
