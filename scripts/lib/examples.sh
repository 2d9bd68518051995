# shellcheck shell=bash source-path=SCRIPTDIR
# Turns the apps in examples/ into git repositories and crash reports.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

examples=$project/examples
now=${SOURCE_DATE_EPOCH:-$(date +%s)}

# The lines of a table, without its comments.
rows() {
    grep -v '^#' "$1"
}

# git without the user's hooks, signing keys or line-ending settings.
plain_git() {
    env -u GIT_DIR -u GIT_WORK_TREE -u GIT_INDEX_FILE \
        GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 git -c core.excludesFile=/dev/null "$@"
}

# make_repository APP FOLDER: what FOLDER already holds joins the first commit.
make_repository() {
    local app=$examples/$1 folder=$2 days team tag patch subject date email
    mkdir -p "$folder"
    cp -R "$app/first-version/." "$folder"
    plain_git -C "$folder" init --quiet --initial-branch=main
    while read -r days team tag patch subject; do
        if [[ $patch != - ]]; then
            plain_git -C "$folder" apply "$app/patches/$patch"
        fi
        date="@$((now - days * 86400)) +0000"
        email=$(tr '[:upper:]' '[:lower:]' <<<"$team")-team@example.com
        plain_git -C "$folder" add --all
        GIT_AUTHOR_NAME="$team team" GIT_AUTHOR_EMAIL=$email GIT_AUTHOR_DATE=$date \
            GIT_COMMITTER_NAME="$team team" GIT_COMMITTER_EMAIL=$email GIT_COMMITTER_DATE=$date \
            plain_git -C "$folder" commit --quiet --message "$subject"
        if [[ $tag != - ]]; then
            plain_git -C "$folder" tag "$tag"
        fi
    done < <(rows "$app/history.txt")
}

make_shop_repository() {
    mkdir -p "$1"
    cp -R "$examples/junit-runner/." "$1"
    make_repository shop "$1"
}

# compile SOURCES CLASSES [JAVAC_OPTION...]
compile() {
    find "$1" -name '*.java' -exec javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC \
        -g -encoding UTF-8 -d "$2" "${@:3}" {} +
}

# The time that many hours ago, as the Crashlytics console words it.
crashlytics_date() {
    local seconds=$((now - $1 * 3600))
    local format='+%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)'
    # GNU's spelling, then BSD's.
    LC_ALL=C date -u -d "@$seconds" "$format" 2>/dev/null || LC_ALL=C date -u -r "$seconds" "$format"
}

# Rewords what the JVM prints for an uncaught exception as Crashlytics does, and drops the rest.
as_crashlytics_trace() {
    sed -nE -e 's/^Exception in thread "[^"]*" /Fatal Exception: /p' \
        -e 's|^[[:space:]]+at ([a-z.]+/)?|       at |p'
}

# crash_shop REPOSITORY BUILDS REPORTS: builds each release and crashes it, once for each event.
crash_shop() {
    local repository=$1 builds=$2 reports=$3
    local hours tag issue line arguments release trace version build session
    mkdir -p "$builds" "$reports"
    compile "$examples/shop/vendor-sdk" "$builds/pulse"
    jar --create --file "$builds/pulse.jar" -C "$builds/pulse" . -C "$examples/shop/vendor-sdk" META-INF

    while read -r hours tag issue line; do
        release=$builds/shop-$tag
        if [[ ! -d $release ]]; then
            plain_git -c advice.detachedHead=false clone --quiet --branch "$tag" "$repository" "$release"
            compile "$release/src/main/java" "$release/build"
        fi
        read -ra arguments <<<"$line"
        # The exit status says nothing: it is 0 after a crash on any thread but the main one.
        trace=$(java -cp "$release/build:$builds/pulse.jar" com.example.shop.Main "${arguments[@]}" \
            2>&1 >/dev/null | as_crashlytics_trace) || true
        [[ $trace == 'Fatal Exception: '* ]] || fail "shop $tag did not crash on \`$line\`."

        version=$(sed -n 's/^versionName=//p' "$release/version.properties")
        build=$(sed -n 's/^versionCode=//p' "$release/version.properties")
        session=$(plain_git hash-object --stdin <<<"$issue $hours" | cut -c1-32)
        cat >"$reports/shop-$version-${issue:0:8}-${session:0:8}.txt" <<REPORT
# Crashlytics - Stack trace
# Application: com.example.shop
# Platform: android
# Version: $version ($build)
# Issue: $issue
# Session: ${session}_DNE_0_v2
# Date: $(crashlytics_date "$hours")

$trace
REPORT
    done < <(rows "$examples/shop/events.txt")
}

# copy_pantry_report REPORTS: a written report, moved to a date after its release.
copy_pantry_report() {
    mkdir -p "$1"
    sed "s/^# Date: .*/# Date: $(crashlytics_date 27)/" "$examples/pantry/crash-report.txt" \
        >"$1/pantry-2.0.1.txt"
}
