import type { Packed } from "../../embedded/packed.ts";
import { sandboxLimits } from "../../limits.ts";
import { greeting, programsFolder } from "../wire/protocol.ts";

/**
 * Runs the porter from the sandbox's copy of the program if that is whole, and otherwise asks for it on stdin. So one
 * `exec` does for both, and writes nothing before the porter runs. Its syntax is what any Node can parse.
 */
function loader({ digest, gzipped }: Packed, heartbeatMs: number): string {
  return `
var version = process.versions.node.split(".").map(Number), chunks = [], length = 0;
function say(word) { process.stdout.write("\\n${greeting}" + word + "\\n"); }
function isWhole(bytes) { return require("crypto").createHash("sha256").update(bytes).digest("hex") === "${digest}"; }
function start(bytes) {
  var program = {};
  require("vm").compileFunction(String(bytes), ["exports", "require"])(program, require);
  program.porter({ digest: "${digest}", bytes: bytes, heartbeatMs: ${heartbeatMs} });
}
function load() {
  var found = "";
  try { found = require("fs").readFileSync("${programsFolder}/${digest}.cjs"); } catch (error) {}
  if (isWhole(found)) return start(found);
  var timer = setTimeout(process.exit, ${sandboxLimits.connectMs}, 1).unref();
  say("send");
  process.stdin.on("data", function take(chunk) {
    chunks.push(chunk);
    if ((length += chunk.length) < ${gzipped.length}) return;
    clearTimeout(timer);
    process.stdin.pause().removeListener("data", take);
    var sent = require("zlib").gunzipSync(Buffer.concat(chunks.splice(0)));
    if (isWhole(sent)) start(sent); else process.exit(1);
  });
}
if (version[0] > 20 || (version[0] === 20 && version[1] >= 9)) load(); else say("no-node");
`.replace(/\n\s*/g, " ");
}

/** The command that starts a porter. It holds no secret, and nothing of any run's. */
export function porterCommand(program: Packed, heartbeatMs: number): readonly string[] {
  const script = `command -v node >/dev/null && exec node -e "$1"; printf '\\n%s\\n' ${greeting}no-node`;
  return ["sh", "-c", script, "moorline-porter", loader(program, heartbeatMs)];
}
