import { RefusedCall } from "./RefusedCall.js";

/** What a front gives the core for one socket. */
export interface Socket {
  readonly send: (text: string) => void;
  /** Code 1006 ends the socket without a close frame. */
  readonly close: (code: number, reason: string) => void;
  readonly checksSignatures: boolean;
  readonly servesHttp: boolean;
  readonly origin?: string | undefined;
}

/** One client, as the Gateway sees it. */
export class Connection {
  state: "challenged" | "ready" | "closed" = "challenged";
  halfOpen = false;
  name = "";
  deviceId: string | undefined;
  scopes: ReadonlySet<string> = new Set();
  caps: ReadonlySet<string> = new Set();
  /** Set by `sessions.subscribe`. */
  watchesAllSessions = false;
  /** Session keys, each with whether its approvals were asked for. */
  readonly subscriptions = new Map<string, boolean>();
  pullRequestKeys: ReadonlySet<string> = new Set();
  private seq = 0;

  constructor(
    readonly id: string,
    readonly socket: Socket,
    private readonly onEnd: () => void,
  ) {}

  /** `scope` is named without "operator.". */
  may(scope: string): boolean {
    const { scopes } = this;
    return (
      scopes.has(`operator.${scope}`) ||
      scopes.has("operator.admin") ||
      (scope === "read" && scopes.has("operator.write"))
    );
  }

  require(scope: string): void {
    if (this.may(scope)) return;
    const missingScope = `operator.${scope}`;
    throw new RefusedCall({
      code: "FORBIDDEN",
      message: `missing scope: ${missingScope}`,
      details: { code: "MISSING_SCOPE", missingScope, requiredScopes: [missingScope] },
    });
  }

  /** Whether this client may stop, or answer for, what `starter` began. */
  actsFor(starter: Connection | undefined): boolean {
    const sameDevice = this.deviceId !== undefined && this.deviceId === starter?.deviceId;
    return this === starter || sameDevice || this.may("admin");
  }

  /** Whether `agent` and `chat` events of this session reach this client. */
  follows(sessionKey: string): boolean {
    return (
      this.may("read") && (!this.caps.has("session-scoped-events") || this.subscriptions.has(sessionKey))
    );
  }

  send(text: string): void {
    if (this.state !== "closed" && !this.halfOpen) this.socket.send(text);
  }

  sendEvent(event: string, payloadJson: string): void {
    this.send(`{"type":"event","event":"${event}","payload":${payloadJson},"seq":${++this.seq}}`);
  }

  reply(id: unknown, payload: unknown): void {
    this.send(JSON.stringify({ type: "res", id, ok: true, payload }));
  }

  refuse(id: unknown, { error, payload }: RefusedCall): void {
    this.send(JSON.stringify({ type: "res", id, ok: false, payload, error }));
  }

  close(code: number, reason = ""): void {
    if (this.state === "closed") return;
    this.ended();
    this.socket.close(code, reason);
  }

  /** The socket is gone, whoever closed it. */
  ended(): void {
    if (this.state === "closed") return;
    this.state = "closed";
    this.onEnd();
  }
}
