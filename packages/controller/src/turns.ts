/** Runs the work of each id one after another, and that of different ids side by side. */
export class Turns {
  readonly #last = new Map<string, Promise<unknown>>();

  take<T>(id: string, work: () => Promise<T>): Promise<T> {
    const turn = (this.#last.get(id) ?? Promise.resolve()).then(work);
    const end = () => this.#last.get(id) === ended && this.#last.delete(id);
    const ended: Promise<unknown> = turn.then(end, end);
    this.#last.set(id, ended);
    return turn;
  }
}
