import * as module from '../src/operator.js';

/** The operator, against a mock service whose lag is far shorter than a real one's. */
export const against = ({ url }, more = {}) => ({
  ...module,
  createOperator: (settings) => module.createOperator(settings, { url, settleMs: 600, resyncMs: 0, ...more }),
});
