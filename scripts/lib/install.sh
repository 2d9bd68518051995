# shellcheck shell=bash source-path=SCRIPTDIR
# Finds the tools that the scripts need. Each `need_*` notes what is absent; `install_missing` then
# installs it all on Debian, and anywhere else names it and stops.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

readonly oldest_jdk=17
readonly oldest_gradle=7.6
readonly debian_junit=/usr/share/java/junit4.jar:/usr/share/java/hamcrest.jar
oldest_rust=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$project/Cargo.toml")

missing=()
packages=()

# lack DESCRIPTION [DEBIAN_PACKAGE...]
lack() {
    missing+=("  - $1")
    packages+=("${@:2}")
}

need_git() {
    has git || lack git git
}

need_shellcheck() {
    has shellcheck || lack ShellCheck shellcheck
}

# need_bubblewrap REMARK
need_bubblewrap() {
    has bwrap || lack "bubblewrap ($1)" bubblewrap
}

need_jdk() {
    is_at_least "$(version_of javac -version)" "$oldest_jdk" ||
        lack "a JDK, $oldest_jdk or later, first on PATH" default-jdk-headless
}

# need_junit REMARK
need_junit() {
    [[ -f ${debian_junit%:*} && -f ${debian_junit#*:} ]] ||
        lack "JUnit 4 and Hamcrest at ${debian_junit/:/ and } ($1)" junit4
}

# The tests serve Debian's own repository to Maven, so the plugins must be in it.
need_maven() {
    local plugin
    for plugin in compiler resources surefire; do
        if ! has mvn || [[ ! -d /usr/share/maven-repo/org/apache/maven/plugins/maven-$plugin-plugin ]]; then
            lack "Maven, with its compiler, resources and Surefire plugins in /usr/share/maven-repo" \
                maven libmaven-compiler-plugin-java libmaven-resources-plugin-java libsurefire-java
            return
        fi
    done
}

need_chromium() {
    has "${CRASHLANE_TEST_CHROMIUM:-chromium}" ||
        lack "Chromium, as \`chromium\` on PATH or named by CRASHLANE_TEST_CHROMIUM" chromium
}

need_proguard() {
    [[ -f /usr/share/java/proguard.jar && -f /usr/share/java/retrace.jar ]] ||
        lack "ProGuard and ReTrace as /usr/share/java/proguard.jar and retrace.jar" libproguard-java
}

# Clang finds the others in its own folder, where Debian gives them their plain names.
need_llvm() {
    local tool
    for tool in ld64.lld ld.lld dsymutil llvm-dwarfdump llvm-lipo llvm-objdump llvm-symbolizer; do
        if ! has clang || ! has "$(clang "-print-prog-name=$tool")"; then
            lack "clang, with lld and LLVM's tools" clang lld llvm
            return
        fi
    done
}

need_rust() {
    has cc || lack "a C compiler" gcc libc6-dev
    has c++ || lack "a C++ compiler" g++
    if ! has cargo; then
        lack "Rust $oldest_rust or later: install it with rustup" rust ca-certificates
    elif ! is_at_least "$(version_of rustc --version)" "$oldest_rust"; then
        # A second toolchain would hide behind the one on PATH, or replace it.
        lack "Rust $oldest_rust or later, as the one on PATH is older: update it with rustup"
    fi
}

need_rust_linters() {
    if has cargo && ! { clippy-driver --version && rustfmt --version; } &>/dev/null; then
        lack "clippy and rustfmt: run \`rustup component add clippy rustfmt\`"
    fi
}

is_debian() {
    [[ -f /etc/debian_version ]] && has apt-get
}

apt_get() {
    local command=(env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes "$@")
    if ((EUID != 0)); then
        command=(sudo "${command[@]}")
    fi
    "${command[@]}" >&2 || fail "\`apt-get $*\` failed. Its own words are above."
}

# Debian keeps a current Rust, beside the release's own, as the -web packages.
debian_rust_packages() {
    local suffix version
    for suffix in '' -web; do
        version=$(LC_ALL=C apt-cache policy "rustc$suffix" | sed -n 's/ *Candidate: \([0-9.]*\).*/\1/p')
        if is_at_least "$version" "$oldest_rust"; then
            echo "rustc$suffix cargo$suffix rust$suffix-clippy rustfmt$suffix"
            return
        fi
    done
}

# install_missing CHECK: CHECK is a function that calls the `need_*` functions.
install_missing() {
    missing=() packages=()
    "$1"
    if ((${#packages[@]} > 0)) && is_debian && { ((EUID == 0)) || has sudo; }; then
        step "Installing what this machine lacks"
        apt_get update
        local names=" ${packages[*]} "
        read -ra packages <<<"${names/ rust / $(debian_rust_packages) }"
        apt_get install --no-install-recommends --no-remove "${packages[@]}"
        missing=() packages=()
        "$1"
    fi
    ((${#missing[@]} == 0)) || fail "this machine lacks:" "${missing[@]}"
}

# check_sandbox WAY_OUT...: containers and hardened kernels can have bubblewrap and still refuse it.
check_sandbox() {
    local words
    words=$(bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc true 2>&1) ||
        fail "bubblewrap cannot make a sandbox on this machine:" "  $words" "$@"
}

gradle_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/crashlane/gradle

# Prints the path of a Gradle that is new enough, if there is one.
find_gradle() {
    if has gradle && is_at_least "$(version_of gradle --version)" "$oldest_gradle"; then
        command -v gradle
    elif [[ -x $gradle_prefix/bin/gradle ]]; then
        echo "$gradle_prefix/bin/gradle"
    fi
}

kotlin_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/crashlane/kotlin
kotlinc=$kotlin_prefix/libexec/kotlin/bin/kotlinc

need_gradle_and_kotlin() {
    [[ -n $(find_gradle) && -x $kotlinc ]] || need_conda "Gradle and Kotlin"
}

gitea_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/crashlane/gitea
gitea=$gitea_prefix/bin/gitea

# What `install_gitea` and gitea.sh need.
need_gitea() {
    has perl || lack Perl perl
    ((EUID != 0)) || has setpriv || lack "setpriv, as Gitea refuses root" util-linux
    [[ -x $gitea ]] || need_conda Gitea
}

install_gitea() {
    [[ -x $gitea ]] || install_from_conda gitea 1.25 "$gitea_prefix"
}

actionlint_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/crashlane/actionlint
actionlint=$actionlint_prefix/bin/actionlint

need_actionlint() {
    [[ -x $actionlint ]] || need_conda actionlint
}

install_actionlint() {
    [[ -x $actionlint ]] || install_from_conda actionlint 1.7 "$actionlint_prefix"
}

# need_conda WHAT_FOR
need_conda() {
    if has micromamba; then
        return
    fi
    if ! is_debian; then
        lack "micromamba, to install $1 with"
    elif ! python3 -c 'import ensurepip' 2>/dev/null; then
        lack "Python with venv, to install $1 with" python3-venv ca-certificates
    fi
}

# install_from_conda PACKAGE VERSION PREFIX
# Debian's Gradle is 4.4, its Kotlin 1.3, and it has no Gitea or actionlint. So these are
# conda-forge's, without their JDK or git: they use the machine's. The prefix never goes on PATH.
install_from_conda() (
    step "Installing $1 $2 into $3"
    if has micromamba; then
        micromamba create --yes --quiet --no-deps --prefix "$3" \
            --override-channels --channel conda-forge "$1=$2" >&2
        return
    fi
    # Debian has no conda client. py-rattler is the conda project's own installer library.
    venv=$(mktemp -d)
    trap 'rm -rf "$venv"' EXIT
    python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet 'py-rattler==0.28.0' >&2
    "$venv/bin/python" - "$@" >&2 <<'PYTHON'
import asyncio
import sys

import rattler


async def install(name: str, version: str, prefix: str) -> None:
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], [f"{name} {version}.*"], virtual_packages=machine)
    package = [record for record in records if record.name.normalized == name]
    await rattler.install(package, prefix, show_progress=False)


asyncio.run(install(*sys.argv[1:]))
PYTHON
)

python_prefix=${XDG_CACHE_HOME:-$HOME/.cache}/crashlane/python
zetasql_engine=$project/crates/testkit/src/bigquery/engine.py

need_python() {
    if ! is_at_least "$(version_of python3 --version)" 3.11 ||
        ! python3 -c 'import ensurepip' 2>/dev/null; then
        lack "Python 3.11 or later with venv, to run ZetaSQL with" python3-venv ca-certificates
    fi
}

# ZetaSQL, which runs the BigQuery source's SQL in the tests, the linters for its driver, and
# GitLab's schema for pipelines.
install_python_tools() {
    local pins=(zetasql==0.1.5 wasmtime==51.0.0 ruff==0.17.8 mypy==2.5.0 check-jsonschema==0.39.0)
    if [[ $(cat "$python_prefix/pins" 2>/dev/null) == "${pins[*]}" ]] &&
        "$python_prefix/bin/python" -c 'import wasmtime' 2>/dev/null; then
        return
    fi
    step "Installing ZetaSQL, ruff, mypy and check-jsonschema into $python_prefix"
    python3 -m venv "$python_prefix"
    "$python_prefix/bin/python" -m pip install --quiet --disable-pip-version-check "${pins[@]}" >&2
    # Its first start compiles it, which would otherwise hold up a test.
    "$python_prefix/bin/python" "$zetasql_engine" </dev/null
    echo "${pins[*]}" >"$python_prefix/pins"
}
