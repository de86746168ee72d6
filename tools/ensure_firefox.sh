#!/usr/bin/env bash
# Find or install the Firefox that tests/book drives. Its absence is an error only in CI.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
source tools/apt.sh

python=.venv/bin/python
[ -x "$python" ] || python=python3

stop_if_found() {
  local path
  if path=$("$python" tests/book/browser.py firefox); then
    echo "Firefox: $path"
    exit 0
  fi
}

stop_if_found
# Ubuntu has no firefox-esr, and its firefox is a snap. GitHub's Ubuntu comes with an ordinary one.
if [ -z "${FIREFOX:-}" ]; then
  install_with_apt firefox-esr fonts-dejavu-core
  stop_if_found
fi

cat >&2 <<MESSAGE
!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!
NO FIREFOX: THE BOOK CANNOT BE TESTED IN IT.
Install Firefox 153 or later, not as a snap, and put it on PATH or set FIREFOX
to its path. FIREFOX is now: ${FIREFOX:-not set}
!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!
MESSAGE
[ -z "${CI:-}" ]
