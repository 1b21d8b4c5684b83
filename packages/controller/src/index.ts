export { createController, type Controller } from './controller.js';
export { generationChanged, watching, type ControllerOptions, type ReconcileContext, type Watched } from './options.js';
export { requeueAfter, TerminalError, type Requeue } from './result.js';
export { NotOwnedError } from './apply/adoption.js';
export type { Apply } from './apply/options.js';
export { readinessOf, type Readiness } from './readiness.js';
export type { StatusWriter } from './status/writer.js';
export { createEventRecorder, type EventRecorder, type Events } from './events/recorder.js';
export type { BaseContext } from './pass-scope.js';
