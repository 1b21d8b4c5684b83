/** Telemetry that keeps what it is told: log lines, metric values and the components' states. */
export function createRecorder() {
  const lines = [];
  const values = new Map<string, () => number>();
  const components = new Map();
  const idOf = ({ name, labels: { result, priority } = {} }) => [name, result ?? priority ?? []].flat().join(':');
  const logger = (bound) => ({
    child: (fields) => logger({ ...bound, ...fields }),
    ...Object.fromEntries(
      ['debug', 'info', 'warn', 'error'].map((level) => [
        level,
        (fields, msg) => lines.push({ level, ...bound, ...(msg === undefined ? { msg: fields } : { ...fields, msg }) }),
      ]),
    ),
  });
  const declared = [];
  function count(series) {
    let total = 0;
    declared.push(series);
    values.set(idOf(series), () => total);
    return () => void total++;
  }
  const metrics = {
    counter: (series) => ({ inc: count(series), remove() {} }),
    histogram: (series) => ({ observe: count(series), remove() {} }),
    gauge(series, read) {
      declared.push(series);
      values.set(idOf(series), read);
      return () => {};
    },
  };
  const status = {
    has: (name) => components.has(name),
    component: ({ name }) => ({ set: (state) => components.set(name, state), remove: () => components.delete(name) }),
  };
  return {
    telemetry: { log: logger({}), metrics, status },
    lines,
    components,
    declared,
    errors: () => lines.filter(({ level }) => level === 'error'),
    /** By `name`, `name:result` or `name:priority`. A histogram gives its count. */
    metric: (id: string) => values.get(id)!(),
  };
}
