// The Gateway's own jobs that take an end user's words out of their session. Only the companion can exempt a session.
import type { GatewayConfig } from "./capabilities.js";

/** Each job that is on, with the setting that switches it off. */
export const leakingJobs = ({ plugins, skills, session }: GatewayConfig): ReadonlyArray<string> => {
  const isLoaded = (id: string): boolean =>
    plugins?.enabled !== false && plugins?.entries?.[id]?.enabled !== false && !plugins?.deny?.includes(id);
  const memory = plugins?.slots?.memory ?? "memory-core";
  const dreams =
    memory !== "none" && isLoaded(memory) && plugins?.entries?.[memory]?.config?.dreaming?.enabled !== false;
  const resets = [session?.reset, ...Object.values({ ...session?.resetByType, ...session?.resetByChannel })];
  const jobs: ReadonlyArray<readonly [boolean, string]> = [
    [dreams, `dreaming (set plugins.entries.${memory}.config.dreaming.enabled to false)`],
    [
      skills?.workshop?.autonomous?.mode !== "off",
      'skill review (set skills.workshop.autonomous.mode to "off")',
    ],
    [
      resets.some((reset) => reset !== undefined && reset.mode !== "none"),
      "session resets (unset session.reset and its variants)",
    ],
    [
      isLoaded("active-memory") && plugins?.entries?.["active-memory"]?.enabled === true,
      "Active Memory (disable the plugin active-memory)",
    ],
  ];
  return jobs.flatMap(([isOn, job]) => (isOn ? [job] : []));
};
