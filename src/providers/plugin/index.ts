export { type PluginOptions, pluginProvider } from "./plugin.ts";
export { serveProvider } from "./serve.ts";
