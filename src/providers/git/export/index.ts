export { diffExport } from "./diff.ts";
export { fetchExport } from "./fetch.ts";
export { judgeExport } from "./judge.ts";
export { verifyExport } from "./verify.ts";
