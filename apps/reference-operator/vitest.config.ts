import { defineConfig } from 'vitest/config';

export default defineConfig({
  // Generous on purpose: they catch hangs, and the first run installs a control plane.
  test: { testTimeout: 90_000, hookTimeout: 180_000, expect: { poll: { timeout: 30_000, interval: 25 } } },
});
