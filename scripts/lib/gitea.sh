#!/usr/bin/env bash
# usage: scripts/lib/gitea.sh [GITEA_PROGRAM]
#
# Runs an empty Gitea on loopback until its standard input closes or it is signalled, then ends it
# and removes its folder. A caller that holds the input open as a pipe leaves nothing behind,
# however it dies. Once Gitea answers, one line is printed:
#
#   URL BOT_TOKEN REVIEWER_TOKEN REVIEWER_PASSWORD
#
# The accounts are `crashlane`, whose token has only the scopes that docs/access.md asks for, and
# `reviewer`, an administrator. Pushing to a repository that does not exist creates it.
# shellcheck source-path=SCRIPTDIR
set -euo pipefail
source "$(dirname "$0")/install.sh"

program=${1:-$gitea}
[[ -x $program ]] || fail "there is no Gitea at $program. scripts/test installs one."

server=
folder=$(mktemp -d "${TMPDIR:-/tmp}/crashlane-gitea.XXXXXX")
clean_up() {
    trap '' HUP INT TERM PIPE
    if [[ -n $server ]]; then
        # The whole group, as Gitea keeps git processes of its own.
        { kill -KILL -- "-$server" && wait "$server"; } 2>/dev/null || true
    fi
    rm -rf "$folder"
}
trap clean_up EXIT
trap exit HUP INT TERM PIPE

user=$(id -un)
launcher=()
if ((EUID == 0)); then
    # Gitea refuses root, and its git hooks run the program, which `nobody` may be unable to reach.
    user=nobody
    cp "$program" "$folder/gitea"
    program=$folder/gitea
    chown -R nobody "$folder"
    launcher=(setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups)
fi
run_gitea=(env -i "PATH=$PATH" "HOME=$folder" "USER=$user" ${launcher[@]+"${launcher[@]}"}
    "$program" --work-path "$folder" --config "$folder/app.ini")
cd "$folder"

give_up() {
    fail "Gitea $1. Its last words were:" "$(tail -n 20 log)"
}

# add_account NAME PASSWORD SCOPES [OPTION...]: prints its token.
add_account() {
    "${run_gitea[@]}" admin user create --username "$1" --email "$1@example.com" --password "$2" \
        --must-change-password=false --access-token --access-token-scopes "$3" "${@:4}" &>log &&
        grep -Eo '\b[0-9a-f]{40}$' log
}

new_password() {
    od -An -N12 -tx1 /dev/urandom | tr -d ' \n'
}

cat >app.ini <<INI
RUN_USER = $user
WORK_PATH = $folder
[database]
DB_TYPE = sqlite3
PATH = $folder/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
[service]
DISABLE_REGISTRATION = true
[repository]
ENABLE_PUSH_CREATE_USER = true
[queue]
TYPE = channel
; Or else a repository still counts as empty, with no pull requests, just after its first push.
[queue.push_update]
TYPE = immediate
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[oauth2]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
INI
((EUID != 0)) || chown nobody app.ini

"${run_gitea[@]}" migrate &>log || give_up "could not make its database"
password=$(new_password)
reviewer_token=$(add_account reviewer "$password" all --admin) || give_up "refused an account"
bot_token=$(add_account crashlane "$(new_password)" write:repository,write:issue) ||
    give_up "refused an account"

# Its git hooks call it back, so it must know its port. Perl comes with git.
port=$(perl -MIO::Socket::INET -e 'print IO::Socket::INET->new(LocalAddr => "127.0.0.1")->sockport')
url=http://127.0.0.1:$port
cat >>app.ini <<INI
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = $port
ROOT_URL = $url/
DISABLE_SSH = true
OFFLINE_MODE = true
INI
set -m
"${run_gitea[@]}" web </dev/null &>log &
server=$!
set +m

deadline=$((SECONDS + 120))
until (: <>"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
    if ! kill -0 "$server" 2>/dev/null || ((SECONDS > deadline)); then
        give_up "did not start"
    fi
    sleep 0.1
done

echo "$url $bot_token $reviewer_token $password"
while read -r _; do :; done
