// The suites share one control plane.
import './verbs.js';
import './input.js';
import './faults.js';
import './safe-writes.js';
import './deletes.js';
import './refusals.js';
import './replies.js';
import './load.js';
import './schemas.js';
import { useControlPlane } from './setup.js';

useControlPlane();
