import type { IncomingMessage } from 'node:http';
import { unescape } from 'node:querystring';
import { prefersHtml } from './accept.js';
import type { Explanation } from './explanation.js';
import type { CheckResult, Probe, ProbeOptions } from './probes.js';
import type { StatusSnapshot } from './snapshot.js';
import { summarize } from './summary.js';
import { oneLine } from './text.js';

interface Status {
  snapshot(): StatusSnapshot;
  explain(controller: string, key: string): Promise<Explanation | undefined>;
  probe(probe: Probe, options?: ProbeOptions): Promise<CheckResult[]>;
}

export interface Sources {
  readonly status?: Status;
  metrics?: { render(): Promise<string> };
}

export interface Reply {
  readonly code: number;
  readonly body: string;
  /** The type is plain text unless one is given here. */
  readonly headers?: Readonly<Record<string, string>>;
}

export interface Caller {
  /** Whether it may see object names and error text. */
  readonly details: boolean;
  /** Aborts when it has hung up. */
  readonly signal: AbortSignal;
}

export function isServed({ status, metrics }: Sources, { url = '' }: IncomingMessage): boolean {
  return Boolean(
    (status && /^\/((readyz|healthz)(\/|\?|$)|statusz(\?|$))/.test(url)) || (metrics && /^\/metrics(\?|$)/.test(url)),
  );
}

export async function route({ status, metrics }: Sources, request: IncomingMessage, caller: Caller): Promise<Reply> {
  if (request.method !== 'GET' && request.method !== 'HEAD') {
    return { code: 405, body: 'only GET and HEAD are served\n', headers: { allow: 'GET, HEAD' } };
  }
  // Not `new URL`, which would rewrite the dots and slashes in a component's name.
  const [, path = '', query] = /^([^?]*)\??(.*)$/s.exec(request.url ?? '')!;
  const [, probe, name] = /^\/(readyz|healthz)(?:\/(.*))?$/s.exec(path) ?? [];
  if (status && probe) {
    return answerProbe(status, probe as Probe, name ? unescape(name) : undefined, new URLSearchParams(query), caller);
  }
  if (status && path === '/statusz') {
    const [parameters, asPage] = [new URLSearchParams(query), prefersHtml(request.headers.accept)];
    if (parameters.has('controller') || parameters.has('key')) return answerStory(status, parameters, caller, asPage);
    return asPage ? answerPage(status, caller) : jsonReply(snapshotFor(status, caller));
  }
  if (metrics && path === '/metrics') {
    const headers = { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' };
    return { code: 200, body: await metrics.render(), headers };
  }
  const paths = [...(status ? ['/healthz', '/readyz', '/statusz'] : []), ...(metrics ? ['/metrics'] : [])];
  return { code: 404, body: `not found: this port serves ${paths.join(', ')}\n` };
}

async function answerProbe(
  status: Status,
  probe: Probe,
  only: string | undefined,
  query: URLSearchParams,
  caller: Caller,
): Promise<Reply> {
  const results = await status.probe(
    probe,
    only ? { only, ...caller } : { exclude: query.getAll('exclude'), ...caller },
  );
  if (only && results.length === 0) return { code: 404, body: `no check or component is named "${oneLine(only)}"\n` };
  const passed = results.every(({ ok }) => ok);
  if (passed && !query.has('verbose')) return { code: 200, body: 'ok' };
  const lines = results.map(({ name, ok, message }) => (ok ? `[+]${name} ok` : `[-]${name} failed: ${message}`));
  return { code: passed ? 200 : 500, body: lines.map((line) => `${oneLine(line)}\n`).join('') };
}

function snapshotFor(status: Status, { details }: Caller) {
  return details ? status.snapshot() : summarize(status.snapshot());
}

async function answerPage(status: Status, caller: Caller): Promise<Reply> {
  // Most processes are never looked at, and need not load the page.
  const { renderPage } = await import('./page/page.js');
  const [readyz, healthz] = await Promise.all([status.probe('readyz', caller), status.probe('healthz', caller)]);
  return pageReply(renderPage({ snapshot: snapshotFor(status, caller), readyz, healthz, now: Date.now() }));
}

async function answerStory(status: Status, query: URLSearchParams, caller: Caller, asPage: boolean): Promise<Reply> {
  if (!caller.details) return { code: 403, body: 'objects are shown only on loopback: use kubectl port-forward\n' };
  const [controller, key] = [query.get('controller')?.trim(), query.get('key')?.trim()];
  if (!controller || !key) return { code: 400, body: 'give both, as in ?controller=tickets&key=namespace/name\n' };
  const story = await status.explain(controller, key);
  if (story)
    return asPage ? pageReply((await import('./page/story.js')).renderStory(story, Date.now())) : jsonReply(story);
  const known = status.snapshot().components.flatMap(({ kind, name }) => (kind === 'controller' ? name : []));
  return { code: 404, body: `${oneLine(`no controller is named "${controller}" (known: ${known.join(', ')})`)}\n` };
}

function jsonReply(value: object): Reply {
  const headers = { 'content-type': 'application/json', vary: 'accept' };
  return { code: 200, body: `${JSON.stringify(value, undefined, 2)}\n`, headers };
}

async function pageReply(body: string): Promise<Reply> {
  const { CONTENT_SECURITY_POLICY: policy } = await import('./page/document.js');
  return {
    code: 200,
    body,
    headers: { 'content-type': 'text/html; charset=utf-8', 'content-security-policy': policy, vary: 'accept' },
  };
}
