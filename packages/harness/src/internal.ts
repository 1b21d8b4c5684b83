// What Keelson's own packages share. They are versioned together, so this entry point is no part of the public API.
export { Installer } from './install.js';
export { checkTarget, localSettings, planOf, type Endpoints, type Installation } from './module.js';
