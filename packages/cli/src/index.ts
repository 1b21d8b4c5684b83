export { importCrds } from './import/import-crds.js';
