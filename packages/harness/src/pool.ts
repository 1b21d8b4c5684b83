import { setTimeout as sleep } from 'node:timers/promises';
import { createClient, type ClosableClient } from '@keelson/client';
import { Installer, isCrd } from './install.js';
import type { Installation } from './module.js';

/** Each takes about 400 MB. */
const MAX_PLANES = 3;
const PATIENCE_MS = 120_000;

/** A control plane that has an operator installed, and that one test has to itself. */
export interface Loan {
  readonly installer: Installer;
  readonly admin: ClosableClient;
  readonly token: string;
  /** Puts every object back as it was after the install. */
  reset(): Promise<void>;
  giveBack(): void;
}

interface Slot {
  /** Operators that agree on this can follow each other on one control plane. */
  readonly key: string;
  readonly installer: Promise<Installer>;
  restore?: () => Promise<void>;
  isLent: boolean;
}

/** Shared by the tests of a process, which is why each is quick. The servers end with the process, and never keep it alive. */
const slots = new Set<Slot>();

export async function borrow(installation: Installation, otherCrds: readonly (object | string)[]): Promise<Loan> {
  const slot = await takeSlot(installation, otherCrds);
  try {
    return await prepare(slot, installation);
  } catch (error) {
    await discard(slot);
    throw error;
  }
}

async function takeSlot(installation: Installation, otherCrds: readonly (object | string)[]): Promise<Slot> {
  const { name, namespace, lease, objects } = installation;
  const key = JSON.stringify([name, namespace, lease?.fence, objects.filter(isCrd), otherCrds]);
  for (const giveUpAt = performance.now() + PATIENCE_MS; performance.now() < giveUpAt; await sleep(20)) {
    const free = [...slots].filter(({ isLent }) => !isLent);
    const fitting = free.find((slot) => slot.key === key);
    if (fitting) return Object.assign(fitting, { isLent: true });
    // One that another operator has left is not worth its memory.
    const gone = free[0] && discard(free[0]);
    if (slots.size === MAX_PLANES) continue;
    const slot = {
      key,
      installer: Promise.resolve(gone).then(() => Installer.start(installation, otherCrds)),
      isLent: true,
    };
    slots.add(slot);
    return slot;
  }
  throw new Error(`${MAX_PLANES} operators are still running: stop each when its test ends, as \`await using\` does`);
}

async function discard(slot: Slot): Promise<void> {
  slots.delete(slot);
  await slot.installer.then(
    ({ plane }) => plane.stop(),
    () => {},
  );
}

async function prepare(slot: Slot, installation: Installation): Promise<Loan> {
  const installer = await slot.installer;
  const { plane } = installer;
  const { name, namespace } = installation;
  plane.unref();
  await slot.restore?.();
  if ((await installer.install(installation)).length > 0) slot.restore = await plane.saveObjects();
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const { status } = await plane.request<{ status: { token: string } }>('POST', path, {
    spec: { expirationSeconds: 86_400 },
  });
  const admin = createClient({ name: 'test', kubeconfig: plane.kubeconfig });
  return {
    installer,
    admin,
    token: status.token,
    reset: slot.restore!,
    giveBack() {
      admin.close();
      slot.isLent = false;
    },
  };
}
