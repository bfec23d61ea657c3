import { useSignal } from "@preact/signals";
import { parsePatch, type StructuredPatch, type StructuredPatchHunk, structuredPatch } from "diff";
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { FileChange } from "../../../runner/transcript/events.ts";
import { Verbatim } from "../parts/facts.tsx";

/** A file with more lines than this to show starts folded, and so does each file after the first so many. */
const unfoldedLinesMax = 400;
const unfoldedFilesMax = 30;
/** Comparing is quadratic, so texts that differ by more lines than this are shown as all removed and all added. */
const editsMax = 1000;

const lineStyles: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "\\": "remark" };

function Hunk({ hunk, numbered }: { hunk: StructuredPatchHunk; numbered: boolean }): VNode {
  let [before, after] = [hunk.oldStart, hunk.newStart];
  const lines = hunk.lines.map((line) => {
    const sign = line.charAt(0);
    const [old, current] = [" -".includes(sign) && before++, " +".includes(sign) && after++];
    return (
      <div class={lineStyles[sign]} data-line={numbered ? current || old || "" : undefined} data-sign={sign}>
        {line.slice(1).replace(/\r$/, "")}
      </div>
    );
  });
  return <div class="hunk">{lines}</div>;
}

interface FileProps {
  readonly path: string;
  readonly remark: string | false | undefined;
  readonly hunks: readonly StructuredPatchHunk[];
  readonly numbered: boolean;
  readonly folded?: boolean;
}

function File({ path, remark, hunks, numbered, folded }: FileProps): VNode {
  const lines = hunks.flatMap((hunk) => hunk.lines);
  const count = (sign: string) => lines.filter((line) => line.startsWith(sign)).length;
  const isOpen = useSignal(!folded && lines.length <= unfoldedLinesMax);
  return (
    <details class="diff" open={isOpen.value} onToggle={({ currentTarget }) => (isOpen.value = currentTarget.open)}>
      <summary>
        <code>{path}</code>
        {remark && <span class="note">{remark}</span>}
        <span class="tally">
          <ins>+{count("+")}</ins> <del>−{count("-")}</del>
        </span>
      </summary>
      {isOpen.value && hunks.map((hunk) => <Hunk hunk={hunk} numbered={numbered} />)}
    </details>
  );
}

function hunksOf({ oldText, newText }: FileChange): StructuredPatchHunk[] {
  const whole = (text: string | null) => (text ? text.replace(/(?<!\n)$/, "\n") : "");
  const [before, after] = [whole(oldText), whole(newText)];
  const patch = structuredPatch("", "", before, after, "", "", { context: 3, maxEditLength: editsMax });
  if (patch !== undefined) return patch.hunks;
  const signed = (sign: string, text: string) =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => sign + line);
  const lines = [...signed("-", before), ...signed("+", after)];
  return [{ oldStart: 1, oldLines: 0, newStart: 1, newLines: 0, lines }];
}

/** An agent's edit. Its texts may be excerpts, so its lines have no numbers. */
export function Edit({ change, root }: { change: FileChange; root: string | null }): VNode {
  const { path, oldText, newText } = change;
  const hunks = useMemo(() => hunksOf(change), [oldText, newText]);
  const shown = root !== null && path.startsWith(`${root}/`) ? path.slice(root.length + 1) : path;
  return <File path={shown} remark={oldText === null && "new"} hunks={hunks} numbered={false} />;
}

function describe(file: StructuredPatch): Pick<FileProps, "path" | "remark"> {
  const [from, to] = [file.oldFileName, file.newFileName].map((name = "") => name.replace(/^[ab]\//, ""));
  const remarks = [
    file.isCreate && "new",
    file.isDelete && "deleted",
    file.isRename && `renamed from ${from}`,
    file.isBinary && "binary",
    file.oldMode && file.newMode && `mode ${file.oldMode} → ${file.newMode}`,
  ];
  return { path: (file.isDelete ? from : to) ?? "", remark: remarks.filter(Boolean).join(", ") };
}

function filesIn(patch: string): StructuredPatch[] | null {
  try {
    return parsePatch(patch).filter(({ oldFileName, newFileName }) => oldFileName ?? newFileName);
  } catch {
    return null;
  }
}

/** A patch, file by file. One that was cut in the middle of a file is shown as it is. */
export function Patch({ patch }: { patch: string }): VNode {
  const files = useMemo(() => filesIn(patch), [patch]);
  if (files === null) return <Verbatim value={patch} />;
  return (
    <>
      {files.map((file, at) => (
        <File
          key={describe(file).path}
          {...describe(file)}
          hunks={file.hunks}
          numbered
          folded={at >= unfoldedFilesMax}
        />
      ))}
    </>
  );
}
