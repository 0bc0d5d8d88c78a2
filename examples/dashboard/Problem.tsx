const words: Record<string, string> = {
  ConnectionFailed: "The Gateway cannot be reached.",
  OutcomeUnknown: "The Gateway did not confirm that. Check whether it happened before you try again.",
  AuthFailed: "The Gateway did not accept this page's token.",
  NotFound: "The Gateway no longer has this.",
  SessionBusy: "The agent is still working here.",
  ScopeMissing: "This page is not allowed to do that. A repository must be inside the agent's workspace.",
  Unsupported: "This Gateway cannot do that safely. Its owner can run `npx openclaw-sdk setup`.",
  "other-device": "This run was started in another browser or program, and can be cancelled only there.",
  timed_out: "The agent ran out of time.",
  truncated: "The answer was too long, and was cut off.",
  empty_reply: "The agent gave no answer.",
  gateway_restarted: "The Gateway restarted before the agent had finished.",
};

/** The SDK's messages are written for programmers, so most are put in other words. */
export function Problem({
  error,
}: {
  error: { _tag?: string; code?: string; reason?: string | undefined; message: string } | undefined;
}) {
  if (error === undefined) return null;
  return (
    <p className="problem" role="alert">
      {words[error.reason ?? ""] ??
        words[error._tag ?? error.code ?? ""] ??
        error.message.replace(/^Invalid \w+: /, "").replace(/\s*\{".*/s, "")}
    </p>
  );
}
