/** For each key. Past it, an echo counts as a change. */
const MAX_VERSIONS = 1_000;

/**
 * Tells the events of a controller's own status and finalizer writes from everyone else's. Those writes are conditional,
 * so no other change can hide in one. Were they to trigger passes, a timestamp in the status would loop for ever, and an
 * error's back-off would never hold.
 */
export class OwnWrites {
  /** Versions that were written and whose events are yet to come. */
  readonly #expected = new Map<string, string[]>();
  /** For each pass in progress, the events so far: one can overtake the reply that would identify it. */
  readonly #heard = new Map<string, { version: string; wanted: boolean }[]>();

  begin(key: string): void {
    this.#heard.set(key, []);
  }

  /** Returns whether an update that the filter `wanted` calls for a pass now. */
  hear(key: string, version: string, wanted: boolean): boolean {
    if (this.#consume(key, version)) return false;
    const heard = this.#heard.get(key);
    if (!heard || heard.length >= MAX_VERSIONS) return wanted;
    heard.push({ version, wanted });
    return false;
  }

  /** Returns whether someone else changed the object during the pass. */
  end(key: string, written: readonly string[]): boolean {
    const heard = this.#heard.get(key) ?? [];
    this.#heard.delete(key);
    if (written.length > 0)
      this.#expected.set(key, [...(this.#expected.get(key) ?? []), ...written].slice(-MAX_VERSIONS));
    return heard.filter(({ version, wanted }) => !this.#consume(key, version) && wanted).length > 0;
  }

  forget(key: string): void {
    this.#expected.delete(key);
  }

  #consume(key: string, version: string): boolean {
    const expected = this.#expected.get(key);
    const index = expected?.indexOf(version) ?? -1;
    if (index < 0) return false;
    expected!.splice(0, index + 1);
    if (expected!.length === 0) this.#expected.delete(key);
    return true;
  }
}
