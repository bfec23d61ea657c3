/** What repositories differ in. */
export const features = {
  reach: ["path", "linked worktree", "bare", "URL"],
  remotes: ["origin", "upstream", "two"],
  history: ["full", "shallow", "blobless", "treeless"],
  files: ["all", "cone", "patterns", "crlf"],
  submodules: ["none", "one", "nested"],
  filter: ["none", "lfs", "git-crypt", "custom"],
  hooks: ["none", "in .git", "tracked"],
  branch: ["new", "on the remote", "behind"],
  main: ["level", "behind", "ahead"],
} as const;

/** One value of each feature. */
export type Kind = { readonly [Name in keyof typeof features]: (typeof features)[Name][number] };

/** A URL says nothing of how someone has cloned it, and a bare repository has no files of its own to set up. */
function isPossible({ reach, remotes, history, files, filter, hooks, branch, main }: Kind): boolean {
  const isPlain = files === "all" && filter !== "git-crypt";
  if (reach === "bare") return isPlain && main !== "ahead";
  const isFresh = remotes === "origin" && history === "full" && hooks === "none" && branch !== "behind";
  return reach !== "URL" || (isPlain && isFresh && filter !== "custom" && main === "level");
}

/** Few kinds, in which every two values that can meet do. Each is the one that adds the most new pairs. */
export function pairwise(): Kind[] {
  const all = Object.entries(features).reduce<object[]>(
    (kinds, [name, values]) => kinds.flatMap((kind) => values.map((value) => ({ ...kind, [name]: value }))),
    [{}],
  ) as Kind[];
  const numbers = new Map<string, number>();
  const numberOf = (pair: string) => numbers.get(pair) ?? numbers.set(pair, numbers.size).size - 1;
  const candidates = all.filter(isPossible).map((kind) => {
    const values = Object.entries(kind).map((entry) => entry.join());
    return { kind, pairs: values.flatMap((value, at) => values.slice(at + 1).map((other) => numberOf(value + other))) };
  });
  const open = new Uint8Array(numbers.size).fill(1);
  const chosen: Kind[] = [];
  while (open.includes(1)) {
    const gains = candidates.map(({ pairs }) => pairs.reduce((sum, pair) => sum + open[pair]!, 0));
    const best = candidates[gains.indexOf(gains.reduce((a, b) => Math.max(a, b)))]!;
    for (const pair of best.pairs) open[pair] = 0;
    chosen.push(best.kind);
  }
  return chosen;
}

const when = (condition: boolean, script: string) => (condition ? script : ":");

/** The name that the owner has for the remote. */
export const remoteOf = ({ remotes }: Kind): string => (remotes === "origin" ? "origin" : "upstream");

/** The script that makes `origin.git`, and its owner's clone `own`, which the remote then moves on from. */
export function making(kind: Kind): string {
  const { reach, remotes, history, files, submodules, filter, hooks, branch, main } = kind;
  const remote = remoteOf(kind);
  const setUp = {
    none: ":",
    lfs: "git lfs install --local",
    "git-crypt": "git-crypt unlock $root/key",
    custom: "for way in clean smudge; do git config filter.custom.$way 'tr a-z n-za-m'; done",
  }[filter];
  const depth = { full: "", shallow: "--depth 1", blobless: "--filter=blob:none", treeless: "--filter=tree:0" }[
    history
  ];
  const checkout = {
    all: ":",
    cone: "git sparse-checkout set src hooks",
    patterns: "git sparse-checkout set --no-cone '/*' '!/docs/'",
    crlf: "git config core.autocrlf true",
  }[files];
  return `root=$PWD
    save() { mkdir -p src docs; for file in a.txt src/b.txt docs/c.txt src/d.dat; do echo $1 >> $file; done; git add -A; git commit -qm $1; }
    git init -q --bare -b trunk origin.git; git -C origin.git config uploadpack.allowFilter true
    git init -q -b trunk seed; cd seed; git remote add origin file://$root/origin.git
    mkdir hooks; printf '#!/bin/sh\\necho Hooked >> "$1"\\n' > hooks/commit-msg; chmod +x hooks/*; ln -s a.txt link
    echo 'hooks/* -text' > .gitattributes; ${when(filter !== "none", `echo '*.dat filter=${filter} -text' >> .gitattributes`)}
    ${filter === "git-crypt" ? "git-crypt init; git-crypt export-key $root/key" : setUp}
    ${when(filter === "lfs", "git -c core.hooksPath=hooks lfs update")}
    ${when(submodules !== "none", `cp -R ../../libraries/*.git ..; git submodule -q add ../${submodules}.git lib`)}
    save first; save second; git push -q origin trunk ${branch === "behind" ? "trunk:work" : ""}
    git clone -q -o ${remote} ${depth} ${reach === "bare" ? "--bare" : ""} ${branch === "behind" ? "--no-single-branch" : ""} file://$root/origin.git ../own
    ( cd ../own; ${setUp}; ${checkout}
      ${when(remotes === "two", "git init -q --bare ../fork.git; git remote add a-fork ../fork.git")}
      ${when(hooks === "in .git", 'cp ../seed/hooks/* "$(git rev-parse --git-path hooks)"')}
      ${when(hooks === "tracked", "git config core.hooksPath hooks")}
      ${when(branch === "behind" && reach !== "bare", `git branch -q work ${remote}/work`)}
      ${when(main === "ahead", "git commit -q --allow-empty -m Mine")}
      ${when(reach === "linked worktree", "git worktree add -q --no-checkout -b side ../linked")} )
    ${when(main === "behind", "save third; git push -q origin trunk")}
    ${when(branch !== "new", "save work; git push -q origin trunk:work")}
    cd ..; cp -a own hands-own; ${when(reach === "linked worktree", "rm -r hands-own/.git/worktrees")}`;
}

/** The script with which an owner who knows git makes the checkout `hand`, from a copy of the clone. */
export function byHand(kind: Kind): string {
  const { reach, filter, branch, main } = kind;
  const remote = remoteOf(kind);
  const wanted = branch === "new" ? "trunk" : "work";
  const start = branch === "new" && main === "ahead" ? "trunk" : "FETCH_HEAD";
  const name = branch === "new" ? "moorline/task" : "work";
  return `${when(reach === "URL", "rm -rf hands-own; git clone -q --no-checkout file://$PWD/origin.git hands-own")}
    cd hands-own; git fetch -q ${remote} ${wanted}; git worktree add -q --no-checkout --no-track -B ${name} ../hand ${start}
    cd ../hand
    ${when(branch !== "new", `git config branch.work.remote ${remote}; git config branch.work.merge refs/heads/work`)}
    ${when(filter === "git-crypt", 'cp -R ../own/.git/git-crypt "$(git rev-parse --git-dir)"')}
    git -c remote.lfsdefault=${remote} reset -q --hard
    ${when(kind.submodules !== "none", `git -c branch.${name}.remote=${remote} submodule -q update --init --recursive`)}`;
}
