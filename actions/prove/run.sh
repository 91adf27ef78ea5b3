#!/usr/bin/env bash
# The one step of action.yml. It needs px on the PATH, and a checkout with its history.
set -euo pipefail

# The names and output of tests are the change's, and a runner obeys lines that start with `::`.
marker=$RANDOM$RANDOM$RANDOM$RANDOM
echo "::stop-commands::$marker"
trap 'echo "::$marker::"' EXIT

if [ -n "$SARIF" ]; then
    px prove --format sarif -- "$BASE..$HEAD" > "$SARIF"
else
    px prove --details -- "$BASE..$HEAD"
fi
