
crashlane-macos:
  extends: .crashlane-work
  image: macos-26-xcode-26
  tags: %LABELS%
  parallel:
    matrix:
      - RUNNER: macos
        SLOT: %SLOT_LIST%
