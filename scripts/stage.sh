# shellcheck shell=bash
# What the stages of scripts/test share. A stage starts in the project's root, with LEVEL set to
# quick, standard or full.

set -euo pipefail
LEVEL=${LEVEL:-standard}

# Ends the stage as skipped, with the reason.
skip() {
    echo "skipped: $*"
    exit 77
}

# Configures and builds a preset of CMakePresets.json. Further arguments name targets.
build_preset() {
    local preset=$1
    shift
    cmake --preset "$preset" --log-level=WARNING
    cmake --build "build/$preset" ${1:+--target "$@"}
}

# Runs a preset's tests. Further arguments go to ctest.
test_preset() {
    local preset=$1
    shift
    ctest --test-dir "build/$preset" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
}
