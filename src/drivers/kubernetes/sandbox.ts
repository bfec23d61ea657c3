import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { kubernetesLimits } from "../../limits.ts";
import { type DriverCall, DriverError } from "../driver.ts";
import { refuseIfForeign } from "../resource.ts";
import type { Api } from "./api.ts";
import type { Claim, Place } from "./claim.ts";
import { failureOf, obstacleOf, stateOf } from "./pod.ts";

interface Found {
  readonly claim: Claim;
  readonly pod: V1Pod | null;
}

/** One call's dealings with a claim and its pod. Each looks, takes one step and looks again, so any may be repeated. */
export class Sandbox {
  readonly #api: Api;
  readonly #place: Place;
  readonly #call: DriverCall;
  readonly #began = Date.now();

  constructor(api: Api, place: Place, call: DriverCall) {
    this.#api = api;
    this.#place = place;
    this.#call = call;
  }

  /** The pod is read first. A later run notes its generation before it makes a pod, so its pod is never taken for ours. */
  async look(): Promise<Found | null> {
    const pod = await this.#api.pod(this.#place);
    const claim = await this.#api.claim(this.#place);
    if (claim && (claim.generation ?? -Infinity) > this.#call.generation) {
      throw new DriverError("stale", "The resource has passed to a later run.");
    }
    return claim && { claim, pod };
  }

  /** Looks on behalf of a call that will change something, and shuts earlier generations out on every node. */
  async take(): Promise<Found | null> {
    for (;;) {
      const found = await this.#own();
      if (!found || found.claim.generation === this.#call.generation) return found;
      const claim = await this.#api.noteGeneration(found.claim, this.#call.generation);
      if (claim) return { ...found, claim };
    }
  }

  /** A pod that fails to start is deleted, so that it cannot start later with nobody to stop it. */
  async start(manifestFor: (claim: Claim) => object): Promise<"running" | "gone"> {
    const { deadline } = this.#call;
    const giveUpAt = deadline - Math.min(kubernetesLimits.undoMs, (deadline - this.#began) / 2);
    let awaited: string | undefined;
    for (; ; await this.#pause()) {
      const found = await this.#own();
      if (!found) return "gone";
      const { claim, pod } = found;
      if (pod && stateOf(pod) === "running") return "running";
      if (claim.hasLostVolume) throw new DriverError("resource_failed", "The claim's volume no longer exists.");
      if (!pod) {
        if (!claim.isDeleted) awaited = (await this.#api.createPod(claim, manifestFor(claim)))?.metadata?.uid;
      } else if (stateOf(pod) === "ended" && pod.metadata?.uid !== awaited) {
        await this.#api.deletePod(pod);
      } else if (!pod.metadata?.deletionTimestamp) {
        // An autoscaler adds a node only for a pod that is waiting, so it waits for as long as the call may.
        const failure = failureOf(pod) ?? (Date.now() >= giveUpAt ? obstacleOf(pod) : null);
        if (!failure) continue;
        await this.#api.deletePod(pod);
        throw failure;
      }
    }
  }

  async stop(): Promise<"stopped" | "gone"> {
    for (let found = await this.take(); found; found = await this.#own()) {
      if (found.pod) await this.#api.deletePod(found.pod);
      else if (!found.claim.isDeleted) return "stopped";
      await this.#pause();
    }
    return "gone";
  }

  /** The claim is marked first, so that nothing resumes it. Kubernetes keeps it until its pod has gone. */
  async destroy(mayGo: (claim: Claim) => boolean = () => true): Promise<"destroyed" | "gone"> {
    let found = await this.#own();
    if (!found) return "gone";
    for (; found; found = await this.#own()) {
      const { claim, pod } = found;
      if (claim.isDeleted) await (pod && this.#api.deletePod(pod));
      else if (mayGo(claim)) await this.#api.deleteClaim(claim);
      else throw new DriverError("in_transition", "Another attempt has acquired the resource meanwhile.");
      await this.#pause();
    }
    return "destroyed";
  }

  async #own(): Promise<Found | null> {
    const found = await this.look();
    refuseIfForeign(this.#call, found?.claim.labels);
    return found;
  }

  /** Adds at most a tenth to any wait. */
  #pause(): Promise<void> {
    const { firstPollMs, lastPollMs } = kubernetesLimits;
    const waitMs = Math.min(Math.max((Date.now() - this.#began) / 10, firstPollMs), lastPollMs);
    return sleep(waitMs, undefined, { signal: this.#api.signal });
  }
}
