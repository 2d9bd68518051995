if ! command -v crashlane; then
  system=$([ "$(uname -s)" = Darwin ] && echo apple-darwin || echo unknown-linux-gnu)
  archive=crashlane-$(uname -m | sed s/arm64/aarch64/)-$system.tar.gz
  tools=$(mktemp -d)
  curl --fail --silent --show-error --location --retry 3 --output "$tools/$archive" \
    "${CRASHLANE_DOWNLOADS:?name the address of the archives of crashlane %RELEASE%}/$archive"
  tar -xzf "$tools/$archive" -C "$tools" crashlane
  export PATH="$tools:$PATH"
fi
