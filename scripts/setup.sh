#!/usr/bin/env bash
# Makes .venv on a Python that Genesis and LeRobot support, and installs all that they need.
set -euo pipefail
cd "$(dirname "$0")/.."

install_system_libraries() {
  command -v apt-get >/dev/null || return 0
  local known missing=() sudo=()
  known=$(PATH="$PATH:/sbin" ldconfig -p)
  # Genesis opens an OpenGL context even with no display and no camera.
  while read -r library packages; do
    # shellcheck disable=SC2206
    [[ $known == *"$library"* ]] || missing+=($packages)
  done <<LIBRARIES
libEGL.so.1 libegl1
libEGL_mesa.so.0 libegl-mesa0 libgl1-mesa-dri
libGL.so.1 libgl1
libOpenGL.so.0 libopengl0
libglib-2.0.so.0 libglib2.0-0
libXrender.so.1 libxrender1
LIBRARIES
  ((${#missing[@]})) || return 0
  echo "Installing system libraries: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

is_supported() {
  "$1" -c 'import sys; sys.exit(not (3, 12) <= sys.version_info < (3, 15))' 2>/dev/null
}

find_python() {
  local python
  for python in "${PYTHON:-}" python3.12 python3.13 python3.14 python3 \
    "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.1[234]*/bin/python; do
    if is_supported "$python"; then
      # The real path, since uv cannot see through a pyenv shim.
      "$python" -c 'import sys; print(sys.executable)'
      return
    fi
  done
  return 1
}

make_venv() {
  local python
  if command -v uv >/dev/null; then
    uv venv --quiet --clear --python "$(find_python || echo 3.12)" .venv
  elif python=$(find_python); then
    "$python" -m venv --clear .venv
  else
    echo "Python 3.12 to 3.14 is needed. Install one or uv, or name one in PYTHON." >&2
    exit 1
  fi
}

install_system_libraries
is_supported .venv/bin/python || make_venv
PATH="$PATH:$PWD/.venv/bin"
if ! command -v uv >/dev/null; then
  .venv/bin/python -m ensurepip >/dev/null # A venv that uv made has no pip.
  .venv/bin/python -m pip install --quiet uv
fi
echo "Installing Python packages (several GB the first time)"
# Without bytecode, the first run imports several times more slowly.
uv pip install --quiet --compile-bytecode --python .venv/bin/python \
  --constraint constraints.txt --editable '.[all]' --group dev
.venv/bin/python -m compileall -q pytest_rollout
