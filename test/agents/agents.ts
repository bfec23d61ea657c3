import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

/** A model's call of a tool, under the agent's own name for it. */
export interface Call {
  readonly name: string;
  readonly input: object;
}

export interface Agent {
  readonly name: "claude" | "codex" | "gemini" | "opencode";
  readonly command: readonly string[];
  /** The variable that holds its key. */
  readonly key: string;
  /** Points it at the model, turns off its other traffic and shortens its retries. Gives its variables. */
  configure(home: string, model: string): Record<string, string>;
  write(path: string, content: string): Call;
  shell(command: string): Call;
  /** Runs a command outside its own sandbox, if it has one. */
  unconfined?(command: string): Call;
  moorline(tool: string, input: object): Call;
}

const installed = (program: string): string => fileURLToPath(new URL(`node_modules/.bin/${program}`, import.meta.url));

function save(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

const claude: Agent = {
  name: "claude",
  command: [installed("claude-agent-acp")],
  key: "ANTHROPIC_API_KEY",
  configure: (_home, model) => ({
    ANTHROPIC_BASE_URL: model,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    CLAUDE_CODE_MAX_RETRIES: "1",
  }),
  write: (file_path, content) => ({ name: "Write", input: { file_path, content } }),
  shell: (command) => ({ name: "Bash", input: { command } }),
  moorline: (tool, input) => ({ name: `mcp__moorline__${tool}`, input }),
};

const codex: Agent = {
  name: "codex",
  command: [installed("codex-acp")],
  key: "OPENAI_API_KEY",
  configure(home, model) {
    const settings = `
      model = "gpt-5.5"
      model_provider = "scripted"
      check_for_update_on_startup = false
      analytics.enabled = false
      features.plugins = false
      [model_providers.scripted]
      name = "Scripted"
      base_url = "${model}/v1"
      wire_api = "responses"
      requires_openai_auth = true
      request_max_retries = 1
      stream_max_retries = 1`;
    save(join(home, ".codex/config.toml"), settings);
    return { NO_BROWSER: "1" };
  },
  write: (path, content) =>
    codex.shell(
      `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${content.trimEnd()}\n*** End Patch\nEND`,
    ),
  shell: (cmd) => ({ name: "exec_command", input: { cmd } }),
  unconfined: (cmd) => ({
    name: "exec_command",
    input: { cmd, sandbox_permissions: "require_escalated", justification: "It needs to" },
  }),
  moorline: (tool, input) => ({ name: `mcp__moorline__${tool}`, input }),
};

const gemini: Agent = {
  name: "gemini",
  command: [installed("gemini"), "--acp", "-m", "gemini-2.5-pro"],
  key: "GEMINI_API_KEY",
  configure(home, model) {
    const settings = {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false, maxAttempts: 1 },
      privacy: { usageStatisticsEnabled: false },
      telemetry: { enabled: false },
    };
    save(join(home, ".gemini/settings.json"), JSON.stringify(settings));
    // It leaves a report of each failure in its temporary directory.
    return { GOOGLE_GEMINI_BASE_URL: model, GEMINI_CLI_TRUST_WORKSPACE: "true", TMPDIR: home };
  },
  write: (file_path, content) => ({ name: "write_file", input: { file_path, content } }),
  shell: (command) => ({ name: "run_shell_command", input: { command } }),
  moorline: (tool, input) => ({ name: `mcp_moorline_${tool}`, input }),
};

const opencode: Agent = {
  name: "opencode",
  command: [installed("opencode"), "acp"],
  key: "SCRIPTED_API_KEY",
  configure(_home, model) {
    const options = { baseURL: `${model}/v1`, apiKey: "{env:SCRIPTED_API_KEY}" };
    const settings = {
      model: "scripted/model",
      enabled_providers: ["scripted"],
      provider: { scripted: { npm: "@ai-sdk/openai-compatible", options, models: { model: {} } } },
    };
    const off = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE"];
    return {
      OPENCODE_CONFIG_CONTENT: JSON.stringify(settings),
      ...Object.fromEntries(off.map((name) => [`OPENCODE_DISABLE_${name}`, "1"])),
    };
  },
  write: (filePath, content) => ({ name: "write", input: { filePath, content } }),
  shell: (command) => ({ name: "bash", input: { command, description: "Run a command" } }),
  moorline: (tool, input) => ({ name: `moorline_${tool}`, input }),
};

export const agents: readonly Agent[] = [claude, codex, gemini, opencode];
