# shellcheck shell=bash source-path=SCRIPTDIR
# Checks what `cargo package` would pack, without building it.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# check_package NAME FOLDER...: it must hold the licences and all of these folders, and no other.
check_package() {
    local listed path
    listed=$(cargo package --list --allow-dirty --locked --quiet --package "$1")
    while read -r path; do
        grep -qxF "$path" <<<"$listed" || fail "the package $1 lacks $path. Add it to \`include\`."
    done < <(find LICENSE-APACHE LICENSE-MIT "${@:2}" ! -type d)
    while read -r path; do
        [[ $path != */* || " ${*:2} " == *" ${path%%/*}"[\ /]* ]] ||
            fail "the package $1 holds $path, which no build needs. Narrow its \`include\`."
    done <<<"$listed"
}

# A crate can embed only what is in its own package.
check_embedded() {
    local source path
    while IFS=: read -r source path; do
        path=$(realpath --relative-to=. "$(dirname "$source")/$path")
        [[ " $* " == *" ${path%%/*}"[\ /]* ]] || fail "$source embeds $path, which is not packed."
    done < <(grep -rEo --include='*.rs' 'include_(str|bytes)!\("[^"]+' "$@" | sed 's/:.*"/:/')
}

check_packages() (
    cd "$project" || exit
    check_package crashlane crates/cli config prompts schemas
    check_embedded crates/cli config prompts schemas
    for manifest in crates/*/Cargo.toml; do
        cd "$project/${manifest%/*}" || exit
        if ! grep -qx 'publish = false' Cargo.toml; then
            check_package "crashlane-${PWD##*/}" src
            check_embedded src
        fi
    done
)
