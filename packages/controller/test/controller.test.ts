import { describe } from 'vitest';
import { useCluster } from './operator.js';

// The suites share one control plane.
useCluster();

describe('triggers', () => import('./controller/triggers.js'));
describe('pass', () => import('./controller/pass.js'));
describe('apply', () => import('./controller/apply.js'));
describe('deleting', () => import('./controller/deleting.js'));
describe('status', () => import('./controller/status.js'));
describe('events', () => import('./controller/events.js'));
describe('outside', () => import('./controller/outside.js'));
describe('authoring', () => import('./controller/authoring.js'));
