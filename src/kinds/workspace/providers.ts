import * as Effect from "effect/Effect";
import type { Need } from "../../actors/hosted.ts";
import type { Fx } from "../../errors.ts";
import { canonical } from "../../machines/core/digest.ts";
import { providerNeeds } from "../../machines/workspace/needs.ts";
import type { Settings } from "../../sql/settings.ts";
import { writeSetting } from "../../sql/settings.ts";
import type { Toolbox } from "../core/toolbox.ts";

export function isDisabled(settings: Settings, provider: string, tenant: string): boolean {
  return settings[`disabled/${provider}`] === true || settings[`disabled/${provider}/${tenant}`] === true;
}

/** A provider that is disabled is still asked for checkouts, which then fail. Its cleanup waits. */
export function providerNeedsOf({ providers, node: { settings } }: Toolbox): Need[] {
  return [...providers].flatMap(([name, provider]) => {
    const prefix = `disabled/${name}/`;
    const barred = Object.keys(settings).flatMap((setting) =>
      setting.startsWith(prefix) ? setting.slice(prefix.length) : [],
    );
    const cleaning = [
      providerNeeds.cleanup(name),
      ...(provider.contract()?.ancestry ? [providerNeeds.ancestry(name)] : []),
    ];
    return [
      { name: providerNeeds.checkout(name) },
      { name: providerNeeds.use(name) },
      ...(settings[`disabled/${name}`] ? [] : cleaning.map((need) => ({ name: need, barred }))),
    ];
  });
}

/** Commands in other processes must know what each provider supports. */
export const declareContracts: (tools: Toolbox) => Fx<void> = Effect.fnUntraced(function* ({
  providers,
  node,
  database,
}) {
  for (const [provider, connection] of providers) {
    const setting = { name: `contract/${provider}`, value: connection.contract() } as const;
    if (setting.value && canonical(setting.value) !== canonical(node.settings[setting.name]))
      yield* database.run(writeSetting, setting);
  }
});
