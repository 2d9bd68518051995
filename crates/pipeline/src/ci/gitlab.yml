# crashlane's night: one job plans, others work on the crashes, and one publishes.
# `crashlane init --ci gitlab` wrote this, and it is yours to edit. See crashlane's docs/ci.md.
#
# Add a pipeline schedule, and these protected variables, each with its environment scope:
%SCOPES%

.crashlane:
  stage: test
  image: buildpack-deps:trixie-scm
  inherit:
    default: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_STRATEGY: clone
    GIT_DEPTH: "0"
  before_script:
    - |
      %INSTALL%

.crashlane-forge:
  extends: .crashlane
  tags: %LINUX%
  timeout: 1h
  variables:
    # A job that times out saves no cache or artifact, so its script is stopped first.
    RUNNER_SCRIPT_TIMEOUT: 45m
  resource_group: crashlane
  cache:
    key: crashlane-state
    paths: [crashlane-ci/state]
    when: always

.crashlane-work:
  extends: .crashlane
  needs: [crashlane-plan]
  environment:
    name: crashlane/work
    action: prepare
  # GitLab's hosted runners allow no more.
  timeout: 3h
  variables:
    RUNNER_SCRIPT_TIMEOUT: 2h30m
    SLOTS: "%SLOTS%"
  # The script has its own second try.
  retry:
    max: 1
    when: [runner_system_failure, stuck_or_timeout_failure, unknown_failure]
  script:
    # The job's own token, which the runner leaves in the checkout and the environment.
    - git remote set-url origin "$CI_PROJECT_URL"
    - git config --local --unset-all include.path || true
    - rm -f "$CI_PROJECT_DIR.tmp/.gitlab-runner.ext.conf"
    - unset CI_JOB_TOKEN CI_REPOSITORY_URL CI_REGISTRY_PASSWORD CI_DEPENDENCY_PROXY_PASSWORD CI_DEPLOY_PASSWORD
    # Add what your build needs here, or name an image that has it.
    - crashlane ci work "$RUNNER" "$SLOT" "$SLOTS" || crashlane ci work "$RUNNER" "$SLOT" "$SLOTS"
  # A retry pays for nothing that its last try returned. With another number of slots, an old
  # return would take the place of another slot's new one.
  cache:
    key: crashlane-return-$RUNNER-$SLOT-of-$SLOTS
    paths: [crashlane-ci/returns]
    when: always
  artifacts:
    paths: [crashlane-ci/returns]
    when: always
    expire_in: 3 days

crashlane-plan:
  extends: .crashlane-forge
  needs: []
  environment:
    name: crashlane/forge/plan
    action: prepare
  script:
    - crashlane ci plan
  # Some app failed. The others go on, and the last job reports it.
  allow_failure:
    exit_codes: [1]
  artifacts:
    paths: [crashlane-ci/orders, crashlane-ci/plan]
    when: always
    expire_in: 3 days

crashlane-linux:
  extends: .crashlane-work
  # Name an image with your JDK and Android SDK. Without them, fixes are neither built nor proven.
  image: buildpack-deps:trixie-scm
  tags: %LINUX%
  parallel:
    matrix:
      - RUNNER: linux
        SLOT: %SLOT_LIST%
%MACOS%

crashlane-publish:
  extends: .crashlane-forge
  needs: %NEEDS%
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  environment:
    name: crashlane/forge/publish
    action: prepare
  script:
    - crashlane ci publish --result crashlane-result.json
  # The state is for `crashlane ci restore`.
  artifacts:
    paths: [crashlane-ci/state, crashlane-result.json]
    when: always
    expire_in: 14 days
