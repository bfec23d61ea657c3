import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { withFlags, withFlagsInText } from "../../../api/command-line.ts";
import { useSite } from "../frame/site.ts";
import { sentence, visible } from "./text.ts";

/** The flags with which a command acts on what is shown. Only the browser knows the address from outside a proxy. */
function useFlags(): readonly string[] {
  const { flags } = useSite().caller;
  const base = new URL(".", location.href).href.slice(0, -1);
  return flags.map((word, at) => (flags[at - 1] === "--url" ? base : word));
}

/** Copies a text as it is shown. Browsers allow that only on HTTPS and loopback. */
function Copy({ text }: { text: string }): VNode | null {
  const copied = useSignal<string | null>(null);
  if (!isSecureContext) return null;
  const copy = () => navigator.clipboard.writeText(visible(text)).then(() => (copied.value = text));
  return (
    <button class="small" onClick={copy} onBlur={() => (copied.value = null)}>
      {copied.value === text ? "Copied" : "Copy"}
    </button>
  );
}

/** A path on one line, however long. */
export function Path({ path }: { path: string }): VNode {
  return (
    <span class="path">
      <code title={visible(path)}>
        <bdi>{path}</bdi>
      </code>
      <Copy text={path} />
    </span>
  );
}

/** A `moorline` command to paste into a shell. */
export function Command({ line }: { line: string }): VNode {
  const whole = withFlags(line, useFlags());
  return (
    <div class="command">
      <code>{whole}</code>
      <Copy text={whole} />
    </div>
  );
}

/** A message of the server's. The commands that it quotes are made to act on what is shown, too. */
export function Prose({ text }: { text: string }): VNode {
  const parts = withFlagsInText(sentence(text), useFlags()).split(/"((?:moorline|git) [^"]+)"/);
  return <>{parts.map((part, at) => (at % 2 === 0 ? part : <code class="quoted">{part}</code>))}</>;
}
