import { vi } from 'vitest';

export const failure = (message, reason, cause) => Object.assign(new Error(message, { cause }), { reason });

export const stateOf = (state, error = new Error('boom')) =>
  ['degraded', 'retrying', 'failed'].includes(state) ? { state, error } : { state };

export function declare(status, name, state, { error, ...declaration } = {}) {
  const component = status.reporter.component({ name, kind: 'runnable', ...declaration });
  component.set(stateOf(state, error));
  return component;
}

export const spyLog = () => ({ debug: vi.fn(), info: vi.fn(), warn: vi.fn(), error: vi.fn(), child: vi.fn() });
