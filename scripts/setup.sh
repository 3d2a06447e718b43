# Sourced by the other scripts, for Debian 12 and Ubuntu 24.04. It goes to the top of the repository.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

libraries=(
  libfmt-dev libhwy-dev libflatbuffers-dev libprotozero-dev libxxhash-dev ocl-icd-opencl-dev opencl-clhpp-headers
  libcli11-dev nlohmann-json3-dev libpng-dev libjpeg-dev libstb-dev libexif-dev libzip-dev libsndfile1-dev
)
build_packages=(g++ cmake ninja-build pkg-config "${libraries[@]}")
test_packages=(libgtest-dev pocl-opencl-icd python3-dev python3-venv graphviz chromium)

# Installs those of the given packages that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so this system's equivalents of these must be installed already: $*" >&2
    return
  fi
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Makes .venv, or brings it up to date with requirements.txt.
install_python_packages() {
  cmp -s scripts/requirements.txt .venv/requirements.txt && return
  echo "Installing Python packages into .venv"
  python3 -m venv .venv
  .venv/bin/pip install --quiet --disable-pip-version-check -r scripts/requirements.txt
  # Besides NumPy, its one dependency is a telemetry client.
  .venv/bin/pip install --quiet --disable-pip-version-check --no-deps 'openvino~=2026.5'
  cp scripts/requirements.txt .venv/
}

# Takes the trained models from ../shared, if they are there and TENON_TEST_DATA names no others.
find_test_data() {
  if [[ -z ${TENON_TEST_DATA:-} && -d ../shared/models ]]; then
    TENON_TEST_DATA=$(realpath ../shared)
    export TENON_TEST_DATA
  fi
}

# Lets builds with the same flags share their objects. Under pip, the compiler's name and the locale would otherwise
# differ, and the cache counts both.
use_compiler_cache() {
  install_packages ccache
  export CXX=${CXX:-c++} CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_SLOPPINESS=locale
}

# Installs what the release preset needs, and builds it. Arguments go to CMake.
build_release() {
  install_packages "${build_packages[@]}"
  cmake --preset release --log-level=WARNING "$@"
  cmake --build --preset release
}

# Installs what the dev preset needs, and any further packages given, and configures it.
configure_dev() {
  install_packages "${build_packages[@]}" "${test_packages[@]}" "$@"
  install_python_packages
  cmake --preset dev --log-level=WARNING -DPython_EXECUTABLE="$PWD/.venv/bin/python"
}

# Installs what the given preset, asan or fuzz, needs, and builds the given targets of it.
build_sanitized() {
  install_packages "${build_packages[@]}" clang-19 libclang-rt-19-dev llvm-19 python3-venv
  cmake --preset "$1" --log-level=WARNING
  cmake --build "build/$1" --target "${@:2}"
}

# Writes the project's own fuzz cases into the given folder, in a subfolder for each target.
write_fuzz_cases() {
  install_python_packages
  .venv/bin/python tests/fuzz/hostile_models.py "$1"
  .venv/bin/python tests/fuzz/input_files.py "$1"
}
