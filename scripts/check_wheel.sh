#!/usr/bin/env bash
# Builds the wheel, and uses its base install outside the checkout: on the oldest Python and the
# oldest dependencies that it claims to support.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
PATH="$PATH:$checkout/.venv/bin"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

expect() { # exit code, words in the output, command
  local code=0
  "${@:3}" >output 2>&1 || code=$?
  if [[ $code != "$1" ]] || ! grep -qF -- "$2" output; then
    cat output
    echo "Expected exit $1 and '$2' from: ${*:3}. It exited $code." >&2
    exit 1
  fi
}

uv build --quiet --out-dir . "$checkout"
uv venv --quiet --python 3.11 base
uv pip install --quiet --python base --resolution lowest-direct \
  --requirement "$checkout/pyproject.toml" ./*.whl
expect 0 py.typed base/bin/python -m zipfile --list ./*.whl
expect 0 LICENSE base/bin/python -m zipfile --list ./*.whl
expect 1 "No module named" base/bin/python -c "import torch"

printf 'task,episodes,successes\npick,50,44\nstack,50,40\n' >old.csv
printf 'task,episodes,successes\npick,50,2\nstack,50,49\n' >new.csv
expect 11 "pick regressed" base/bin/rollout compare old.csv new.csv
expect 0 report.html base/bin/rollout report old.csv new.csv
expect 0 backtest base/bin/rollout --help
expect 0 "Next:" base/bin/rollout init
expect 12 "[all] extra" base/bin/pytest eval_suites/
echo "The wheel works."
