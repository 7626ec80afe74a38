#!/usr/bin/env bash
# Install from a wheel and from a git URL into a fresh environment, and run the demo outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
cd "$work"
"${PYTHON:-python3}" -m venv env
pip="env/bin/python -m pip --quiet"

$pip wheel --no-deps --wheel-dir dist "$root"
$pip install -c "$root/constraints.txt" dist/simplexnet-*.whl
test -f env/lib/python*/site-packages/simplexnet/py.typed
test -f env/lib/python*/site-packages/simplexnet/plotting/page.html
time env/bin/simplexnet demo
if env/bin/simplexnet plot "$root/meshes/bar.vtu" -o view.html 2>missing.txt; then exit 1; fi
grep -F 'pip install ".[html]"' missing.txt

$pip install --no-deps --force-reinstall "git+file://$root"
find env -name '*.nb[ic]' -delete
mkdir home
chmod -R a-w env home
# Permissions do not bind root, unless it gives up the capability to override them.
bound=$([ "$(id -u)" = 0 ] && echo "setpriv --bounding-set=-dac_override" || true)
time HOME="$work/home" XDG_CACHE_HOME="$work/home" $bound env/bin/simplexnet demo
test -z "$(find env home -name '*.nbi')"
