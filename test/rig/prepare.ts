// Installs what the rig needs from a registry. `offline.sh` runs this before it leaves the network.
import { installGateway, OLDER_VERSION, PINNED_VERSION } from "./install.js";
import { installRuntimes } from "./runtimes.js";

for (const version of [PINNED_VERSION, OLDER_VERSION]) await installGateway(version);
await installRuntimes();
