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
export { NotOwnedError } from './apply/adoption.js';
export type { Apply } from './apply/apply.js';
export type { StatusWriter } from './status/writer.js';
export { createEventRecorder, type EventRecorder, type EventRecorderOptions, type Events } from './events/recorder.js';
