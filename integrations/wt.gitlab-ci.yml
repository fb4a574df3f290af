---
# A job that extends .wt provisions its runner and verifies it. Its own script runs only if that passed.
# It needs a shell executor on a throwaway VM, with sudo and python3-venv. See docs/ci.md.
.wt:
  variables:
    WT_REPORTS: wt-report
  before_script:
    - ': "${WT_REPOSITORY:?set it to the git URL of wt}" "${WT_REF:?set it to a commit or tag of wt}"'
    - |
      (
        checkout=$(mktemp -d)
        trap 'rm -rf "$checkout"' EXIT
        git -C "$checkout" init --quiet &&
          git -C "$checkout" fetch --quiet --depth=1 -- "$WT_REPOSITORY" "$WT_REF" &&
          git -C "$checkout" checkout --quiet FETCH_HEAD &&
          "$checkout/integrations/verify-runner.sh"
      ) || exit "$?"
  script:
    - wt --version
  artifacts:
    when: always
    paths:
      - $WT_REPORTS/
    reports:
      junit: $WT_REPORTS/report.xml
