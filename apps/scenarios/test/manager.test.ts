import { describe } from 'vitest';
import { useWorkbench } from './support/workbench.js';

// The suites share one control plane.
useWorkbench();

describe('five-problems', () => import('./manager/five-problems.js'));
describe('start-sequence', () => import('./manager/start-sequence.js'));
describe('start-failures', () => import('./manager/start-failures.js'));
describe('optional-kinds', () => import('./manager/optional-kinds.js'));
describe('removal', () => import('./manager/removal.js'));
describe('stop-signals', () => import('./manager/stop-signals.js'));
describe('status', () => import('./manager/status.js'));
describe('metrics', () => import('./manager/metrics.js'));
