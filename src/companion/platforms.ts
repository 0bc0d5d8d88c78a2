/** Why the companion cannot run on a host. Its rules know only POSIX paths, and its policies only POSIX shells. */
export const platformProblem = (platform: string): string | undefined =>
  platform === "linux" || platform === "darwin"
    ? undefined
    : `it supports Gateways on Linux and macOS, and this one runs on ${platform} (on Windows, use WSL 2)`;
