import type { Client } from '@keelson/client';
import type { Logger } from '@keelson/lifecycle';
import type { LazySignal } from '@keelson/lifecycle/internal';
import type { BaseContext } from './options.js';

/** What the steps of one pass share. */
export interface PassScope {
  /** What the controller's group gave it, such as the `term`. */
  readonly group: object;
  readonly client: Client;
  readonly cutOff: LazySignal;
  readonly log: Logger;
}

const CUT_OFF = Symbol('cut-off');

/** One getter for all contexts: with one each, every context would have a hidden class of its own. */
const SIGNAL: PropertyDescriptor = {
  enumerable: true,
  configurable: true,
  get(this: { [CUT_OFF]: LazySignal }) {
    return this[CUT_OFF].signal;
  },
};

/** It can be spread. Most passes never read its `signal`, which is made when one does. */
export function createContext<Tools extends object>({ group, client, cutOff, log }: PassScope, tools: Tools) {
  const context = Object.assign({ [CUT_OFF]: cutOff }, group, { client, log }, tools);
  return Object.defineProperty(context, 'signal', SIGNAL) as object as BaseContext & Tools;
}
