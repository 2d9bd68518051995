# shellcheck shell=bash
# What every script starts with.

project=$(CDPATH='' cd -P "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export project

step() {
    printf '\n==> %s\n' "$*" >&2
}

# Prints each argument on a line of its own, and stops.
fail() {
    printf 'error: ' >&2
    printf '%s\n' "$@" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

# Whether the dotted version $1 is $2 or later.
is_at_least() {
    [[ -n $1 && $(printf '%s\n' "$1" "$2" | sort -V | sed -n 1p) == "$2" ]]
}

# The version in what a command prints, as in "javac 17.0.15"; nothing if the command fails.
version_of() {
    local output
    if output=$("$@" 2>/dev/null) && [[ $output =~ [[:alpha:]]\ ([0-9]+(\.[0-9]+)*) ]]; then
        echo "${BASH_REMATCH[1]}"
    fi
}
