export { type InspectOptions, inspectWorktree, type Verdict } from "./inspect-worktree.ts";
export { type GitProviderOptions, gitProvider } from "./provider.ts";
export { checkRepository, type RepositorySettings } from "./source.ts";
