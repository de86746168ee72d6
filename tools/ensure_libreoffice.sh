#!/usr/bin/env bash
# Find or install LibreOffice Calc, which saves the files that the report's slow test reads.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1
source tools/apt.sh

command -v soffice >/dev/null || install_with_apt libreoffice-calc
command -v soffice >/dev/null && exit 0

echo "NO LIBREOFFICE. Install it with Calc, and put soffice on PATH." >&2
exit 1
