import { afterAll, beforeAll, test } from "vitest";
import type { NodeSettings } from "./node.ts";
import { patienceMs, Scene } from "./scene.ts";
import { Site } from "./site.ts";

/** A story's say over the node that it shares. Each call waits until every unfinished story has made it. */
export interface SharedNode {
  readonly stop: () => Promise<void>;
  readonly start: () => Promise<void>;
}

type Story = (scene: Scene, node: SharedNode) => Promise<void>;

/**
 * Declares tests that run side by side on one node, so that one kill and one restart serve them all. Each brings its
 * own run to the point that it wants, and then asks for the kill.
 */
export function inLockstep({
  signal,
  ...settings
}: Partial<NodeSettings> & { readonly signal?: NodeJS.Signals } = {}): (name: string, story: Story) => void {
  let site: Site;
  let playing = 0;
  const stories: Story[] = [];
  let outcomes: Promise<void>[] = [];
  let waiting: (() => void)[] = [];
  let next: () => Promise<void>;

  async function advance(): Promise<void> {
    if (waiting.length === 0 || waiting.length < playing) return;
    const released = waiting;
    waiting = [];
    await next();
    for (const release of released) release();
  }
  const together = (step: () => Promise<void>) => () =>
    new Promise<void>((resolve, reject) => {
      next = step;
      waiting.push(resolve);
      advance().catch(reject);
    });
  const node = { stop: together(() => site.stopNode(signal)), start: together(() => site.startNode()) };

  async function play(story: Story, index: number): Promise<void> {
    try {
      await story(new Scene(site, `scene${index}`), node);
    } finally {
      playing--;
      await advance();
    }
  }

  beforeAll(async () => {
    site = await Site.open(settings);
    await site.startNode();
    playing = stories.length;
    outcomes = stories.map(play);
    // Each failure is reported by its own test, which may not have been reached yet.
    void Promise.allSettled(outcomes);
  });
  afterAll(() => site.close());

  return (name, story) => {
    const index = stories.push(story) - 1;
    test(name, { timeout: 3 * patienceMs }, () => outcomes[index]);
  };
}
