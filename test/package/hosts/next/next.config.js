export default {
  // The dashboard's address ends in a slash, which Next.js would otherwise take away.
  skipTrailingSlashRedirect: true,
  // These only save this test time.
  experimental: { turbopackFileSystemCacheForBuild: false, turbopackSourceMaps: false },
};
