// The suites share one control plane.
import './verbs.js';
import './input.js';
import './faults.js';
import { useControlPlane } from './setup.js';

useControlPlane();
