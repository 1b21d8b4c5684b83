import { inspect } from 'node:util';

/** Telemetry that keeps what it is told. */
export function createRecorder() {
  const lines: string[] = [];
  const states = [];
  const series = new Map();
  const keyOf = ({ name, labels = {} }) => `${name}{${Object.values(labels).join(',')}}`;
  const logger = (bound) => {
    const write = (...args) => void lines.push(inspect([bound, ...args], { depth: 10 }));
    return { debug: write, info: write, warn: write, error: write, child: (fields) => logger({ ...bound, ...fields }) };
  };
  const count = (given) => {
    let total = 0;
    series.set(keyOf(given), () => total);
    return () => void total++;
  };
  const metrics = {
    counter: (given) => ({ inc: count(given) }),
    histogram: (given) => ({ observe: count(given) }),
    gauge(given, read) {
      series.set(keyOf(given), read);
      return () => void series.delete(keyOf(given));
    },
  };
  const component = () => ({ set: (state) => void states.push(state), remove() {} });
  const status = { component, service() {}, checkpoint() {}, leadership() {}, wedged: () => () => {} };
  return {
    telemetry: { log: logger({}), metrics, status },
    logged: () => lines.join('\n'),
    state: () => states.at(-1)?.state,
    trouble: () => states.at(-1)?.error?.message,
    metric: (key: string) => series.get(`controller_runtime_webhook_${key}`)?.(),
  };
}
