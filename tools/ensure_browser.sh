#!/usr/bin/env bash
# Find or install the browser that tests/book drives: chromium or firefox.
# Its absence is an error only in CI.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
source tools/apt.sh

browser=${1:-}
case $browser in
  chromium) setting=CHROMIUM package=chromium wanted="Chromium or Chrome" ;;
  firefox) setting=FIREFOX package=firefox-esr wanted="Firefox 153 or later, not as a snap" ;;
  *) echo "usage: $0 chromium|firefox" >&2 && exit 2 ;;
esac

python=.venv/bin/python
[ -x "$python" ] || python=python3

stop_if_found() {
  local path
  if path=$("$python" tests/book/browser.py "$browser"); then
    echo "Using $path"
    exit 0
  fi
}

stop_if_found
# Installing cannot help while the setting points elsewhere.
if [ -z "${!setting:-}" ]; then
  install_with_apt "$package" fonts-dejavu-core
  stop_if_found
  if [ "$browser" = chromium ]; then
    echo "Downloading Playwright's Chromium."
    "$python" -m playwright install --no-shell chromium
    stop_if_found
  fi
fi

cat >&2 <<MESSAGE
!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!
NO $setting: THE BOOK CANNOT BE TESTED IN IT.
Install $wanted, and put it on PATH or set $setting to its path.
$setting is now: ${!setting:-not set}
!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!
MESSAGE
[ -z "${CI:-}" ]
