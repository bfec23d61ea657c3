import { type Cipher, createCipheriv, createHmac } from "node:crypto";
import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { namesIn, statOf } from "../../../disk.ts";
import { type Fate, outlasts } from "./fate.ts";

// git-crypt's encryption is deterministic, so a file can be checked against its blob without running the filter.

/** One of git-crypt's keys. */
export interface CryptKey {
  readonly aes: Buffer;
  readonly hmac: Buffer;
}

const keyPreamble = "\0GITCRYPTKEY\0\0\0\u0002";
const fields = { end: 0, aes: 3, hmac: 5 };
const nonceBytes = 12;

/** The keys that a git directory was unlocked with, less any that would go with the worktree. */
export async function cryptKeysIn(gitDir: string, fate: Fate): Promise<CryptKey[]> {
  const directory = join(gitDir, "git-crypt/keys");
  const keys: CryptKey[] = [];
  for (const file of (await namesIn(directory)).map((name) => join(directory, name))) {
    if ((await statOf(file))?.isFile() && (await outlasts(fate, file))) keys.push(...parseKeys(await readFile(file)));
  }
  return keys;
}

/** After the preamble come groups of fields, each with a number and a length. A lone zero ends a group. */
function parseKeys(file: Buffer): CryptKey[] {
  if (file.toString("latin1", 0, keyPreamble.length) !== keyPreamble) return [];
  const keys: CryptKey[] = [];
  const group = new Map<number, Buffer>();
  for (let at = keyPreamble.length; at + 4 <= file.length; ) {
    const field = file.readUInt32BE(at);
    if (field === fields.end) {
      const [aes, hmac] = [group.get(fields.aes), group.get(fields.hmac)];
      if (aes?.length === 32 && hmac !== undefined) keys.push({ aes, hmac });
      group.clear();
      at += 4;
    } else {
      const end = at + 8 + (at + 8 <= file.length ? file.readUInt32BE(at + 4) : 0);
      group.set(field, file.subarray(at + 8, end));
      at = end;
    }
  }
  return keys;
}

/** How git-crypt would store a file: these bytes, and then the file through this cipher. */
export async function encryptionOf(file: string, { aes, hmac }: CryptKey): Promise<{ header: Buffer; cipher: Cipher }> {
  const mac = createHmac("sha1", hmac);
  for await (const chunk of createReadStream(file)) mac.update(chunk);
  const nonce = mac.digest().subarray(0, nonceBytes);
  return {
    header: Buffer.concat([Buffer.from("\0GITCRYPT\0"), nonce]),
    cipher: createCipheriv("aes-256-ctr", aes, Buffer.concat([nonce, Buffer.alloc(4)])),
  };
}
