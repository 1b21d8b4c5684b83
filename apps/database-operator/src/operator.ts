import { createManager, type Manager, type ManagerOptions } from '@keelson/manager';
import { addDatabaseController } from './controller.js';
import { Database } from './database.js';

export const crds = [Database];

export const deployment = { settings: { leaderElection: true, probes: { port: 8081 }, metrics: { port: 8080 } } };

export function createOperator(settings: Omit<ManagerOptions, 'name'>): Manager {
  const manager = createManager({ name: 'databases', ...settings });
  addDatabaseController(manager);
  return manager;
}
