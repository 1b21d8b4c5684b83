import { ConflictError, type Client } from '@keelson/client';
import type { Telemetry } from '@keelson/lifecycle';
import { toError } from '@keelson/lifecycle/internal';
import { bundleOf, rotate } from './authorities.js';
import type { AuthorityStore } from './authority-store.js';
import type { BundleHolder, HeldBundles } from './bundle-holders.js';
import { issueAuthority, issueServingPair } from './issue.js';
import { expiryOf } from './key-pair.js';
import type { CertificateSink } from './source.js';

export interface KeeperOptions {
  readonly name: string;
  /** That of the Secret and the Services. */
  readonly namespace: string;
  readonly hosts: readonly string[];
  readonly validityMs: number;
  /** How long every API server is given to notice a new bundle. */
  readonly propagationMs: number;
  readonly store: AuthorityStore;
  readonly holders: readonly BundleHolder[];
  readonly sink: CertificateSink;
  readonly telemetry: Telemetry;
}

/** Brings the Secret, the served certificate and the CA bundles into step. Every replica runs one: none leads. */
export class Keeper {
  readonly #options: KeeperOptions;
  #servedIssuer: string | undefined;
  /** The successor that every holder has been seen to trust, without a break. */
  #published: { readonly cert: string; readonly since: number } | undefined;

  constructor(options: KeeperOptions) {
    this.#options = options;
  }

  /** Rejects when the Secret is out of reach. Trouble with a holder goes to the sink. */
  async pass(client: Client): Promise<void> {
    const { name, namespace, hosts, validityMs, propagationMs, store, holders, sink, telemetry } = this.#options;
    // Read before the Secret and written conditionally, so that a slow replica cannot put back an older bundle.
    const readings = await Promise.all(holders.map((holder) => holder.read(client, namespace).catch(toError)));
    const allHold = (bundle: string) =>
      readings.every((held) => !held || (!(held instanceof Error) && holds(held, bundle)));

    const authorities = await store.update(client, (current) => {
      const published = this.#published;
      const nextIsTrusted =
        published !== undefined &&
        published.cert === current?.next?.cert &&
        allHold(bundleOf(current)) &&
        telemetry.clock.now() - published.since >= propagationMs;
      return rotate(current, { validityMs, nextIsTrusted, issue: () => issueAuthority(name, validityMs) });
    });
    const { issuer, next } = authorities;
    const bundle = bundleOf(authorities);

    if (!next || !allHold(bundle)) this.#published = undefined;
    else if (this.#published?.cert !== next.cert) this.#published = { cert: next.cert, since: telemetry.clock.now() };

    if (issuer.cert !== this.#servedIssuer) {
      sink.present(await issueServingPair(issuer, hosts));
      this.#servedIssuer = issuer.cert;
      const expiresAt = new Date(expiryOf(issuer.cert)).toISOString();
      telemetry.log.info({ hosts, expiresAt }, 'issued a webhook certificate');
    }

    const outcomes = await Promise.all(holders.map((holder, index) => publish(holder, readings[index], bundle)));
    const failures = outcomes.filter((outcome) => outcome !== undefined);
    const message = failures.map((failure) => failure.message).join('; ');
    sink.setTrouble(failures.length > 0 ? new Error(message, { cause: failures[0]?.cause }) : undefined);
  }
}

function holds({ bundles }: HeldBundles, bundle: string): boolean {
  return bundles.every((held) => held === bundle);
}

/** Resolves with what went wrong, if anything. */
async function publish(
  { resource, name }: BundleHolder,
  held: HeldBundles | Error | undefined,
  bundle: string,
): Promise<Error | undefined> {
  const failure = (why: string, cause?: unknown) =>
    new Error(`cannot put the webhook CA into the ${resource.kind} ${name}: ${why}`, { cause });
  if (!held) return failure("it is missing or calls no webhook, so apply the operator's manifests");
  if (held instanceof Error) return failure(held.message, held);
  try {
    if (!holds(held, bundle)) await held.write(bundle);
  } catch (error) {
    // Most likely another replica has just done it. The next pass looks again.
    if (!(error instanceof ConflictError)) return failure(toError(error).message, error);
  }
  return undefined;
}
