export { inspectWorktree } from "./inspect-worktree.ts";
export { gitProvider } from "./provider.ts";
export { checkRepository } from "./source.ts";
