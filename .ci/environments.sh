# Sourced by the packaging checks. `$scratch` is a folder that goes when the check ends.
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
export PIP_QUIET=2

# bare_python VERSION FOLDER: a Python with nothing but pip, which any user may run.
bare_python() {
  micromamba create --quiet --yes --always-copy --prefix "$2" --channel conda-forge \
    "python=$1" pip
}
