import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, it } from "@effect/vitest";
import { Effect, Stream } from "effect";
import { fetchBytes, resolveLink, underPrefix } from "../../src/resources/fetchBytes.js";
import { afterFile } from "../support/afterFile.js";
import { all } from "../support/polling.js";

const serve = (answer: RequestListener) =>
  Effect.promise(async () => {
    const heard: IncomingHttpHeaders[] = [];
    const server = createServer((request, response) => {
      heard.push(request.headers);
      answer(request, response);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    afterFile(() => server.close().closeAllConnections());
    const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const gateway = { url: origin.replace("http", "ws"), headers: () => ({ "x-proxy-key": "hush" }) };
    const keys = () => heard.map((headers) => headers["x-proxy-key"]);
    return { origin, gateway, keys, get: (link: string) => fetchBytes(gateway, new URL(link, origin)) };
  });

const text = <E>(bytes: Stream.Stream<Uint8Array, E>) =>
  Effect.map(all(bytes), (parts) => Buffer.concat(parts).toString());

it.live("sends the client's headers to the Gateway's origin only, through redirects too", () =>
  Effect.gen(function* () {
    const foreign = yield* serve((_, response) => response.end("abroad"));
    const home = yield* serve(({ url }, response) =>
      response.writeHead(302, { location: url === "/a" ? "/b" : foreign.origin }).end(),
    );
    expect(yield* text(home.get("/a"))).toBe("abroad");
    expect(yield* text(home.get(foreign.origin))).toBe("abroad");
    expect(home.keys()).toEqual(["hush", "hush"]);
    expect(foreign.keys()).toEqual([undefined, undefined]);
  }),
);

it.live("fails on an error page, a loop and a cut body, without showing the ticket", () =>
  Effect.gen(function* () {
    const home = yield* serve(({ url = "" }, response) => {
      if (url.startsWith("/loop")) response.writeHead(307, { location: url }).end();
      else if (url.startsWith("/cut"))
        response.writeHead(200, { "content-length": 9 }).write("half", () => response.destroy());
      else response.writeHead(401).end("who are you?");
    });
    const failures = {
      "/denied": { code: "HTTP_401" },
      "/loop": { code: "HTTP_307" },
      "/cut": { _tag: "ConnectionFailed" },
    };
    for (const [path, failure] of Object.entries(failures)) {
      const error = yield* Effect.flip(text(home.get(`${path}?ticket=t0ps3cret`)));
      expect(error).toMatchObject(failure);
      expect(JSON.stringify(error)).not.toContain("t0ps3cret");
    }
    expect((yield* Effect.flip(resolveLink("ftp://127.0.0.1/a", new URL(home.origin))))._tag).toBe(
      "InvalidReply",
    );
  }),
);

it.live("ends the request when its reader stops", () =>
  Effect.gen(function* () {
    let closed: Promise<unknown> | undefined;
    const home = yield* serve((_, response) => {
      closed = once(response, "close");
      response.write("endless");
    });
    expect(yield* text(Stream.take(home.get("/"), 1))).toBe("endless");
    yield* Effect.promise(() => closed!);
  }),
);

it.each([
  ["wss://host/claw/", "/api/chat/media/1", "/claw/api/chat/media/1"],
  ["wss://host/claw", "/claw/api/chat/media/1", "/claw/api/chat/media/1"],
  ["wss://host", "/api/chat/media/1", "/api/chat/media/1"],
  ["wss://host/claw/", "https://cdn.example/1", "https://cdn.example/1"],
])("downloads through %s the link %s", (url, link, path) => {
  expect(underPrefix(link, { url, headers: {} })).toBe(path);
});
