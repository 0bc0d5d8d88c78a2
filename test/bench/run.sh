#!/bin/sh
# `npm run bench`. Its arguments go both to the step that needs a registry and to the one that has no network.
set -eu
bench=$(dirname "$0")
tsx "$bench/prepare.ts" "$@"
exec "$bench/../rig/offline.sh" tsx "$bench/main.ts" "$@"
