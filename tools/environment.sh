# What the other scripts source: `uv`, which is fetched if it is not installed, and `install`, which fills .venv.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
if ! command -v uv >/dev/null; then
    if [ ! -x .venv-uv/bin/uv ]; then
        "${PYTHON:-python3}" -m venv .venv-uv
        .venv-uv/bin/pip install --quiet --constraint constraints.txt uv
    fi
    uv_program=$PWD/.venv-uv/bin/uv
    uv() { "$uv_program" "$@"; }
fi

install() {
    # uv takes an installed Python that is new enough, and otherwise downloads one.
    [ -x .venv/bin/python ] || uv venv --quiet --seed --python "${PYTHON:->=3.14}" .venv
    if ! .venv/bin/python -c 'import sys; sys.exit(sys.version_info < (3, 14))'; then
        echo "error: .venv has a Python older than 3.14. Remove that folder, and run this again." >&2
        exit 1
    fi
    uv pip install --quiet --python .venv --constraint constraints.txt "$@"
}
