/** What a call needs of a node with a provider. */
export const providerNeeds = {
  checkout: (provider: string): string => `checkout:${provider}`,
  /** A run's calls on a checkout that exists, which must not queue behind clones. */
  use: (provider: string): string => `use:${provider}`,
  cleanup: (provider: string): string => `cleanup:${provider}`,
  /** Cleanup that can be judged only by a provider that tells merge ancestry. */
  ancestry: (provider: string): string => `ancestry:${provider}`,
} as const;
