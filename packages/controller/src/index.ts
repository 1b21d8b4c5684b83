export { createController, type Controller, type ControllerHost } from './controller.js';
export {
  generationChanged,
  watching,
  type BaseContext,
  type ControllerOptions,
  type Owned,
  type Predicate,
  type ReconcileContext,
  type Watched,
} from './options.js';
export { requeueAfter, TerminalError, type Requeue } from './result.js';
export { NotOwnedError, type Apply } from './apply.js';
export type { StatusWriter } from './status.js';
export { createEventRecorder, type EventRecorder, type EventRecorderOptions, type Events } from './events.js';
