#!/usr/bin/env bash
# Installs the browser that the report's tests drive. Without one, those tests are skipped.
set -euo pipefail

command -v chromium >/dev/null && exit 0
if ! command -v apt-get >/dev/null; then
  echo "No chromium is on PATH, so the report's browser tests will be skipped." >&2
  exit 0
fi
sudo=()
((EUID == 0)) || sudo=(sudo)
echo "Installing Chromium"
"${sudo[@]}" apt-get update -qq
"${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium
