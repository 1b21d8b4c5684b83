/** Keelson's own. `npm run version` keeps it, since a bundle has no package.json to read. */
export const VERSION = '0.3.0';
