// Installs what the chosen rows need, before `npm run bench` leaves the network.
import { options } from "./options.js";
import { installPeer } from "./peer.js";

if (options.rows.length === 0 || options.rows.includes("generate")) installPeer();
