import type { ClientRequest } from "node:http";
import type { TLSSocket } from "node:tls";
import type { Pinned } from "../gateway/Transport.js";

/** Sends a request, with any credentials in its headers, only once the certificate is known to be the pinned one. */
export const endIfPinned = (request: ClientRequest, fingerprint: string): void =>
  void request.once("socket", (socket) =>
    socket.once("secureConnect", () => {
      const seen = (socket as TLSSocket).getPeerCertificate().fingerprint256;
      if (seen?.replaceAll(":", "").toLowerCase() === fingerprint) request.end();
      else
        request.destroy(
          Object.assign(new Error(`the certificate's fingerprint is ${seen}, not tlsFingerprint`), {
            code: "TLS_FINGERPRINT",
          }),
        );
    }),
  );

export async function fetchPinned(url: URL, { tlsFingerprint, headers, signal }: Pinned): Promise<Response> {
  const [https, { Readable }] = await Promise.all([import("node:https"), import("node:stream")]);
  return new Promise((resolve, reject) => {
    const request = https.request(
      url,
      { headers, signal, agent: false, rejectUnauthorized: false },
      (response) => {
        const {
          statusCode: status = 500,
          headers: { location = "" },
        } = response;
        const body = [204, 205, 304].includes(status) ? null : (Readable.toWeb(response) as ReadableStream);
        resolve(new Response(body, { status, headers: { location } }));
      },
    );
    endIfPinned(request.on("error", reject), tlsFingerprint);
  });
}
