import { mergeConfig } from 'vitest/config';
import { common } from './vitest.config.js';

/** Tests that need Chromium, promtool or Helm, and so stand outside `npm test`. */
export default mergeConfig(common, { test: { include: ['{packages,apps}/*/external/*.test.ts'] } });
