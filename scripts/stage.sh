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

# Prints its first argument, or with --full its second.
by_level() {
    if [[ $LEVEL == full ]]; then echo "$2"; else echo "$1"; fi
}

# Configures and builds a preset of CMakePresets.json. Further arguments are -DVARIABLE=VALUE, and
# then targets.
build_preset() {
    local preset=$1 definitions=()
    shift
    while [[ ${1:-} == -D* ]]; do
        definitions+=("$1")
        shift
    done
    cmake --preset "$preset" --log-level=WARNING "${definitions[@]}" >/dev/null
    cmake --build "build/$preset" ${1:+--target "$@"} -- -k 0  # to show every error
}

# Runs a preset's tests. Further arguments go to ctest.
test_preset() {
    local preset=$1
    shift
    ctest --test-dir "build/$preset" --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
}

# Installs a preset's build into build/PRESET-installed, and builds the examples for a device
# against that copy.
build_examples() {
    local prefix=$PWD/build/$1-installed
    cmake --install "build/$1" --prefix "$prefix" >/dev/null
    cmake -S client_examples -B "build/$1-examples" -G Ninja --log-level=WARNING \
        -DCMAKE_PREFIX_PATH="$prefix" -DDEVICE="$2" >/dev/null
    cmake --build "build/$1-examples"
}

test_examples() {
    build_examples "$@"
    test_preset "$1-examples"
}
