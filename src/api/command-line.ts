// How a command of the `moorline` program is made to act on what was shown. It uses nothing of Node's.

import { quote } from "../shell.ts";

/** A supervisor, by its address or else its data directory, and a tenant. What is left out is the program's default. */
export interface Destination {
  readonly url?: string | undefined;
  readonly dataDir?: string | undefined;
  readonly tenant?: string | undefined;
}

/** The program's arguments that lead there, unquoted. */
export function flagsFor({ url, dataDir, tenant }: Destination): string[] {
  const flag = (name: string, value?: string) =>
    !value ? [] : value.startsWith("-") ? [`${name}=${value}`] : [name, value];
  return [...(url ? flag("--url", url) : flag("--data-dir", dataDir)), ...flag("--tenant", tenant)];
}

/** What all tenants share is refused if it names one. */
const isShared = (words: string) => /^(host|settings) /.test(words);

function withoutTenant(flags: readonly string[]): string[] {
  return flags.filter((word, at) => !/^--tenant(=|$)/.test(word) && flags[at - 1] !== "--tenant");
}

/** Completes a command line that begins with `moorline`, such as a wait's `fix`. */
export function withFlags(command: string, flags: readonly string[], program = "moorline"): string {
  const words = command.replace(/^moorline /, "");
  const quoted = (isShared(words) ? withoutTenant(flags) : flags).map((word) => ` ${quote(word)}`).join("");
  return words.includes(" -- ") ? `${program}${quoted} ${words}` : `${program} ${words}${quoted}`;
}

/** Only the commands that our own sentences quote. A sentence may also hold an agent's words. */
const quotedCommand =
  /"(moorline (?:discard \w+ \w+|deny \w+ --approval=[\w-]+|host retire [\w.-]+|settings drop-hook \w+|source edit (?:[\w.-]+|'[^"]+') --accept-pushed)(?: --write-off)?)"/g;

/** Completes the commands in a sentence, such as a wait's `reason`. */
export function withFlagsInText(text: string, flags: readonly string[], program = "moorline"): string {
  return text.replaceAll(quotedCommand, (_, command: string) => `"${withFlags(command, flags, program)}"`);
}
