import { findBinaries } from './packages/testing/src/index.js';

/** The first run downloads the control plane. Left to the first test, a slow download would end in its timeout. */
export default async function installControlPlane(): Promise<void> {
  await findBinaries();
}
