#!/bin/sh
# Runs a command in a network namespace that has only loopback, where the rig's Gateways can reach nothing else.
# With RIG_GATEWAY naming a file that holds the JSON of `npm run gateway`, it joins that Gateway's namespace.
set -eu
rig=$(dirname "$0")
PATH=$PATH:/usr/sbin:/sbin

if [ -n "${RIG_GATEWAY:-}" ]; then
  pid=$(node -p 'JSON.parse(fs.readFileSync(process.env.RIG_GATEWAY, "utf8")).pid')
  [ "$(id -u)" = 0 ] && exec nsenter --target "$pid" --net "$@"
  exec nsenter --target "$pid" --net --user --preserve-credentials "$@"
fi

# No registry can be reached from inside.
node --import tsx "$rig/prepare.ts"

[ "$(id -u)" = 0 ] && exec unshare --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
# Anyone else needs a user namespace to bring loopback up, and gives up its privileges before the command runs.
exec unshare --net --map-current-user --keep-caps \
  sh -c 'ip link set lo up && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"' sh "$@"
