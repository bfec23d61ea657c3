import { sourceChart } from "../../machines/source/machine.ts";
import { defineKind } from "../define.ts";
import type { Sources } from "./commands.ts";
import { makeSources } from "./commands.ts";
import { viewOfSource } from "./view.ts";

export const source = defineKind({
  ...sourceChart,
  about: "A repository's settings, from which workspaces are made.",
  view: viewOfSource,
  commands: ({ gateway }): { readonly sources: Sources } => ({ sources: makeSources(gateway) }),
});
