/** This package's version. It is not read from package.json, which a bundled host does not have. */
export const version: string = "0.1.0";
