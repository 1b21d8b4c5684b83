// These suites share an API server with its watch cache on, as in most clusters.
import './suites/faults.js';
import './suites/scoping.js';
import './suites/handlers.js';
import './suites/bad-objects.js';
import './suites/load.js';
import './suites/own-writes.js';
import './suites/terms.js';
import './suites/model.js';
import { useControlPlane, widgetCrd } from './setup.js';

useControlPlane({ crds: [widgetCrd] });
