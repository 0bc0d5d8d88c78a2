import { GatewayClient } from "@openclaw/gateway-client";
import type { Address } from "./Client.ts";
import { thinClient } from "./thin.ts";

/** The official client, with its default identity, scopes and caps. */
export const connect = ({ url, token }: Address) =>
  thinClient(
    (onEvent) =>
      new Promise((resolve, onConnectError) => {
        const onHelloOk = () =>
          resolve({
            request: (method, params) => client.request(method, params),
            close: () => client.stop(),
          });
        const client = new GatewayClient({ url, token, onEvent, onHelloOk, onConnectError });
        client.start();
      }),
  );
