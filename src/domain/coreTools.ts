// The Gateway does not say what its tools can do, so this table does, for its built-in ones.

/** What a tool can do. */
export interface ToolTraits {
  /** It changes something that outlasts the call, or costs money. */
  readonly writes: boolean;
  /** It reaches the files, processes or devices of the Gateway's host or of a node. */
  readonly host: boolean;
}

const group = (names: string, traits: ToolTraits): Array<[string, ToolTraits]> =>
  names.split(/\s+/).map((name) => [name, traits]);

// `tool_call` is left out: it does whatever the tool that it calls does.
const coreTools: ReadonlyMap<string, ToolTraits> = new Map([
  ...group("ls read view_image pdf", { writes: false, host: true }),
  ...group(
    `agents_list agents_wait ask_user conversations_list get_goal memory_get memory_search sessions_history
     sessions_list sessions_search tool_describe tool_search web_fetch web_search x_search`,
    { writes: false, host: false },
  ),
  ...group(
    `apply_patch browser canvas computer edit exec gateway mobile_ui nodes openclaw plugins portal process
     secrets skill_workshop terminal write`,
    { writes: true, host: true },
  ),
  // `session_status` can also change the session's model.
  ...group(
    `automations code_execution conversations_send conversations_turn create_goal cron dashboard dismiss_task
     heartbeat_respond image_generate message music_generate progress_card screen session_status sessions
     sessions_send sessions_spawn sessions_yield show_widget subagents suggest_task theme tts update_goal
     video_generate`,
    { writes: true, host: false },
  ),
]);

/** What a built-in tool can do, or `undefined` for any other tool. */
export const coreToolTraits = (name: string): ToolTraits | undefined => coreTools.get(name);

/** True only for a built-in tool that is known to change nothing. */
export const isReadOnlyTool = (name: string): boolean => coreTools.get(name)?.writes === false;
