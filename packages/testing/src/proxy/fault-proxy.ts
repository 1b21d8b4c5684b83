import type { Fault, InjectedReply, Interceptor } from './fault.js';
import type { Match, RequestRecord } from './match.js';

export interface FaultProxyOptions {
  /** Whose token goes into the proxy's kubeconfig. @defaultValue the administrator */
  user?: { token: string };
  /** That of the kubeconfig's context. */
  namespace?: string;
  /** With `false` it offers only HTTP/1.1. @defaultValue true */
  http2?: boolean;
}

/** Stands between a client and the API server, and breaks the requests that you choose. */
export interface FaultProxy extends AsyncDisposable {
  readonly url: string;
  readonly kubeconfig: string;
  /** The control plane's CA as it was when the proxy started. */
  readonly caFile: string;
  /** The latest 10,000 requests, oldest first. */
  readonly requests: readonly RequestRecord[];
  readonly openConnections: number;

  /** Delays every byte of replies and keeps their order, on open streams too. */
  delay(match: Match, ms: number): Fault;
  /** Forwards nothing either way and closes nothing, on open streams too. They stay dead after `clear()`. */
  blackHole(match: Match): Fault;
  /** Resets open streams, and new ones before the server sees them; with `afterBytes`, after that much more body. */
  reset(match: Match, options?: { afterBytes?: number }): Fault;
  /** Keeps requests from the server until `release()`, then forwards them even if their sender has gone. */
  holdRequest(match: Match): Fault;
  /** The server commits, but its reply, or the rest of an open one, waits until `release()`. */
  holdReply(match: Match): Fault;
  /** The server commits, and the caller's stream is reset. */
  dropReply(match: Match): Fault;
  /** Answers without asking the server. */
  inject(match: Match, reply: InjectedReply): Fault;
  /** Awaits your code on a request's way in, and on its reply's way out. Only the earliest that matches applies. */
  intercept(match: Match, interceptor: Interceptor): Fault;
  /** Clears and releases every fault. */
  clear(): void;

  /** Sends a TCP reset on every connection. */
  resetConnections(): void;
  /** Existing connections go silent for good, to HTTP/2 pings too. New ones work. */
  freezeConnections(): void;
  /** Sends GOAWAY, which open streams survive. An HTTP/1.1 connection closes after its next reply. */
  goAway(): void;

  /** Closes every socket and drops what is held. Safe to call twice. */
  stop(): Promise<void>;
}
